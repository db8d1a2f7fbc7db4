"""Trains a Keras CNN and saves each step's seconds as JSON. Arguments: OUTPUT STEPS"""

import json
import sys
import time

import keras
import numpy as np
import tensorflow as tf

output, steps = sys.argv[1], int(sys.argv[2])
ends = []


class Clock(keras.callbacks.Callback):
    # Otherwise Keras may run the callback later, on another thread.
    async_safe = False

    def on_train_batch_end(self, batch, logs=None):
        ends.append(time.perf_counter())


keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((32, 32, 3))])
for filters in (32, 64, 64):
    model.add(keras.layers.Conv2D(filters, 3, padding="same", activation="relu"))
    model.add(keras.layers.MaxPooling2D())
model.add(keras.layers.Flatten())
model.add(keras.layers.Dense(10))
model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))

batch = np.random.rand(64, 32, 32, 3).astype("float32"), np.arange(64) % 10
batches = tf.data.Dataset.from_tensors(batch).repeat()
ends.append(time.perf_counter())
model.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[Clock()])
with open(output, "w") as file:
    json.dump(np.diff(ends).tolist(), file)
