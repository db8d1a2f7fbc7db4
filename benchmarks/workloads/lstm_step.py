"""python lstm_step.py OUT LENGTH, with TensorFlow 1.15: one traced step, 110 records a timestep."""

import sys

import numpy as np
import tensorflow.compat.v1 as tf

out, length = sys.argv[1], int(sys.argv[2])
sequence = tf.placeholder(tf.float32, [length, 4, 16], name="sequence")
states, _ = tf.nn.dynamic_rnn(
    tf.nn.rnn_cell.LSTMCell(16), sequence, dtype=tf.float32, time_major=True
)
update = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean(states))
trace = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE, output_partition_graphs=True)
run = tf.RunMetadata()
with tf.Session(
    config=tf.ConfigProto(inter_op_parallelism_threads=2, intra_op_parallelism_threads=1)
) as session:
    session.run(tf.global_variables_initializer())
    session.run(update, {sequence: np.ones([length, 4, 16])}, options=trace, run_metadata=run)
with open(out, "wb") as file:
    file.write(run.SerializeToString())
