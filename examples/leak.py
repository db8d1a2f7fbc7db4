"""Trains an autoencoder, and holds on to more memory with every step.

    stepscope record --memory -- python examples/leak.py

leak_fixed.py has the fix.
"""

import keras
import tensorflow as tf

model = keras.Sequential(
    [keras.Input((784,)), keras.layers.Dense(256, activation="relu"), keras.layers.Dense(784)]
)
optimizer = keras.optimizers.SGD()


@tf.function
def train_step(images):
    with tf.GradientTape() as tape:
        errors = tf.square(model(images) - images, name="pixel_errors")
        loss = tf.reduce_mean(errors)
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    return errors


images = tf.random.uniform((512, 784))
history = []
for _ in range(40):
    # The fault: the whole tensor is kept, though only its mean is ever needed.
    history.append(train_step(images))

print(f"mean error: {sum(float(tf.reduce_mean(errors)) for errors in history) / len(history):.4f}")
