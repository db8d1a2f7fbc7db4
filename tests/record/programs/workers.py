"""Forks two workers after importing TensorFlow; each runs a loop of a different kind."""

import multiprocessing

import tensorflow as tf


def compiled_loop():
    @tf.function(jit_compile=True)
    def compiled_step(matrix):
        return tf.tanh(matrix @ matrix)

    for _ in range(20):
        compiled_step(tf.ones([256, 256]))


def short_script():
    @tf.function
    def once(matrix):
        return tf.matmul(matrix, matrix, name="only_product")

    once(tf.ones([256, 256]))


for work in (compiled_loop, short_script):
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == 0
