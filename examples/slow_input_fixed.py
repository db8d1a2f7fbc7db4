"""slow_input.py with an input pipeline that keeps up."""

import time

import keras
import numpy as np
import tensorflow as tf

SHARDS = 4
SHAPE = (64, 32, 32, 3)


def download(shard):
    """Stands for reading a batch of images from a remote store."""
    time.sleep(0.2)
    return np.random.default_rng(shard).random(SHAPE, dtype=np.float32)


def load(shard):
    images = tf.numpy_function(download, [shard], tf.float32)
    return tf.ensure_shape(images, SHAPE), tf.range(SHAPE[0]) % 10


# The fix: fetch in parallel, only once, and ahead of the model.
shards = tf.data.Dataset.range(SHARDS).map(load, num_parallel_calls=SHARDS)
batches = shards.cache().repeat().prefetch(2)

model = keras.Sequential(
    [
        keras.Input(SHAPE[1:]),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.Conv2D(32, 3, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(10),
    ]
)
model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
model.fit(batches, steps_per_epoch=20, shuffle=False, verbose=2)
