"""A jitted loop, which also uses its jitted functions in the other ways that JAX allows."""

import copy
import functools
import inspect

import jax
import jax.numpy as jnp


@functools.partial(jax.jit, static_argnames="self")
def train_step(weights, self=1):
    return jnp.tanh(weights @ weights) * 0 + weights + self


class Model:
    @functools.partial(jax.jit, static_argnums=0)
    def double(self, value):
        return value * 2


weights = jnp.zeros((256, 256))
for _ in range(20):
    weights = train_step(weights, self=1)
print(int(weights[0, 0]))

sine = jax.jit(jnp.sin)
assert Model().double(2.0) == 4
assert jax.grad(sine)(0.0) == 1
assert sine.lower(0.0).compile()(0.0) == 0
assert jax.export.export(sine)(0.0).call(0.0) == 0
assert jax.jit(static_argnums=0)(lambda number: number + 1)(1) == 2
assert copy.deepcopy(sine)(0.0) == 0
assert isinstance(sine, jax.stages.Wrapped)
assert list(inspect.signature(train_step).parameters) == ["weights", "self"]
