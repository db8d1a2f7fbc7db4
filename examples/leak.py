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
        outputs = model(images)
        loss = tf.reduce_mean(tf.square(outputs - images))
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    return {"loss": loss, "outputs": outputs}


images = tf.random.uniform((512, 784))
history = []
for _ in range(40):
    # The fault: every batch's outputs are kept, though only the loss is ever needed.
    history.append(train_step(images))

print(f"loss fell from {history[0]['loss']:.4f} to {history[-1]['loss']:.4f}")
