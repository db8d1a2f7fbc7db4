"""Records several blocks into folders below the first argument."""

import json
import sys
from pathlib import Path

import stepscope

root = Path(sys.argv[1])

with stepscope.record(root / "import_within"):
    import tensorflow as tf

    @tf.function
    def step(matrix):
        return tf.matmul(matrix, matrix, name="product")

    for _ in range(4):
        step(tf.ones([128, 128]))

plain_call = type(step).__call__
with stepscope.record(root / "traced_before"):
    for _ in range(5):
        step(tf.ones([128, 128]))
restored = type(step).__call__ is plain_call

with stepscope.record(root / "eager"):
    for _ in range(6):
        tf.matmul(tf.ones([128, 128]), tf.ones([128, 128]))

try:
    with stepscope.record(root / "raises"):
        step(tf.ones([128, 128]))
        step(tf.ones([2, 3]))
except ValueError:
    pass

with stepscope.record(root / "own_profiler"):
    step(tf.ones([128, 128]))
    with tf.profiler.experimental.Profile(str(root / "theirs")):
        step(tf.ones([128, 128]))

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    noise = tf.random.uniform([64, 64], name="noise")
    with stepscope.record(root / "session"):
        for _ in range(3):
            session.run(noise)

import jax  # noqa: E402

square = jax.jit(lambda matrix: matrix @ matrix)
matrix = jax.numpy.ones((128, 128))
square(matrix)
with stepscope.record(root / "jax"):
    for _ in range(7):
        square(matrix)

print(json.dumps({"restored": restored, "polars": "polars" in sys.modules}))
