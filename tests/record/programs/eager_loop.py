"""An eager loop with no end."""

import tensorflow as tf

weights = tf.Variable(tf.ones([256, 256]))
while True:
    tf.nn.relu(tf.matmul(weights, weights))
