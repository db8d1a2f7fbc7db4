"""leak.py in constant memory."""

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
    # The fix: keep the number, and let the tensor go.
    history.append(float(tf.reduce_mean(train_step(images))))

print(f"mean error: {sum(history) / len(history):.4f}")
