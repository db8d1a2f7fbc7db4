"""`random_graphs.py FOLDER SEEDS`: runs random graphs, each larger than the last, in TensorFlow 2.

After each it writes the allocator's own peak to standard error, among the memory log's lines. The
last is also profiled, while every step's result is kept.
"""

import random
import sys

import tensorflow as tf

tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)
ROWS = 64


def random_op(rng, tensors):
    one, other, width = rng.choice(tensors), rng.choice(tensors), rng.randrange(4, 48)
    ops = [
        lambda: tf.tanh(one),
        lambda: tf.concat([one, other], 1)[:, :width],
        lambda: one @ tf.random.normal([one.shape[1], width]),
        lambda: one * tf.reduce_mean(other, 1, keepdims=True),
        lambda: tf.reshape(tf.transpose(one), one.shape),
    ]
    return rng.choice(ops)()


def graph(seed):
    def step():
        rng = random.Random(seed)
        tensors = [tf.random.normal([ROWS << seed, 16], name="input")]
        for _ in range(14):
            tensors.append(random_op(rng, tensors))
        return tf.concat([tf.reduce_sum(each, 1) for each in tensors], 0, name="result")

    return tf.function(step)


def report(label):
    peak = tf.config.experimental.get_memory_info("CPU:0")["peak"]
    print(label, peak, file=sys.stderr, flush=True)


for seed in range(int(sys.argv[2])):
    step = graph(seed)
    step()
    step()
    report("PEAK")

tf.config.experimental.reset_memory_stats("CPU:0")
with tf.profiler.experimental.Profile(sys.argv[1]):
    kept = [step() for _ in range(6)]
report(f"WINDOW {kept[0].shape[0] * 4}")
