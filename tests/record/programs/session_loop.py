"""A Session loop for TensorFlow 1 or 2, which passes RunMetadata of its own."""

import os

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
batch = tf.placeholder(tf.float32, [64, 128])
weights = tf.Variable(np.eye(128, dtype="float32"))
total = tf.reduce_sum(tf.matmul(batch, weights, name="product"), name="total")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    traced = 0
    for _ in range(20):
        metadata = tf.RunMetadata()
        feed = {batch: np.ones([64, 128])}
        result = session.run({"total": [total]}, feed, run_metadata=metadata)
        traced += metadata.ByteSize()
print(int(result["total"][0]), traced)
