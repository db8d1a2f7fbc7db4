"""`memory_log.py MEGABYTES`: trains a deep, narrow network until standard error is that large.

Run it with the memory log on and standard error in a file. Each step's `summary` is kept, so the
log holds a leak.
"""

import os
import sys

import tensorflow as tf

WIDTH = 64
layers = [tf.Variable(tf.random.normal([WIDTH, WIDTH], stddev=0.1)) for _ in range(24)]


@tf.function
def train():
    with tf.GradientTape() as tape:
        hidden = tf.random.normal([WIDTH, WIDTH])
        for depth, weights in enumerate(layers):
            with tf.name_scope(f"layer{depth}"):
                hidden = tf.tanh(hidden @ weights)
        loss = tf.reduce_mean(tf.square(hidden))
    for weights, gradient in zip(layers, tape.gradient(loss, layers), strict=True):
        weights.assign_sub(0.01 * gradient)
    return tf.reduce_sum(hidden, axis=0, name="summary")


history = []
while os.fstat(sys.stderr.fileno()).st_size < float(sys.argv[1]) * 1e6:
    history.append(train())
