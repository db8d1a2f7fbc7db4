"""Removes a private switch, profiles itself in the middle of the window, and ends by Ctrl-C."""

import os
import signal
import sys

import tensorflow as tf
from tensorflow.python.eager import context

del context.enable_graph_collection


@tf.function
def step(matrix):
    return tf.matmul(matrix, matrix, name="product")


for number in range(1, 100):
    if number == 6:
        tf.profiler.experimental.start(sys.argv[1])
    step(tf.ones([128, 128]))
    if number == 8:
        tf.profiler.experimental.stop()
    if number == 14:
        os.kill(os.getpid(), signal.SIGINT)
