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
        outputs = model(images)
        loss = tf.reduce_mean(tf.square(outputs - images))
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    return {"loss": loss, "outputs": outputs}


images = tf.random.uniform((512, 784))
history = []
for _ in range(40):
    # The fix: keep the number, and let the tensors go.
    history.append(float(train_step(images)["loss"]))

print(f"loss fell from {history[0]:.4f} to {history[-1]:.4f}")
