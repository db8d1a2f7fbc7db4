"""A tf.function loop that silences the log, sets its threads and nests one function in another."""

import os

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"

import tensorflow as tf

tf.config.threading.set_intra_op_parallelism_threads(1)
weights = tf.Variable(tf.eye(128))


@tf.function
def project(batch):
    return tf.matmul(batch, weights, name="product")


@tf.function
def train_step(batch):
    total = tf.reduce_sum(tf.reshape(project(batch), [-1], name="flat"), name="total")
    weights.assign_add(tf.ones_like(weights))
    return total


for _ in range(20):
    total = train_step(tf.ones([64, 128]) * 2)
print(int(total), os.environ["TF_CPP_MIN_LOG_LEVEL"])
