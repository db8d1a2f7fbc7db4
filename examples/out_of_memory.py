"""Finds each embedding's nearest neighbour, and runs out of memory.

    stepscope record --memory -- python examples/out_of_memory.py

out_of_memory_fixed.py has the fix.
"""

import os

# So that it fails on any machine, the CPU stands in for a device with 256 MiB.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
os.environ["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = "256"

import tensorflow as tf


@tf.function
def nearest(queries, catalogue):
    # The fault: broadcasting makes a tensor of queries x catalogue x features.
    differences = tf.subtract(queries[:, None], catalogue[None], name="differences")
    distances = tf.reduce_sum(tf.square(differences), axis=-1)
    return tf.argmin(distances, axis=1)


catalogue = tf.random.normal((4096, 128))
for _ in range(20):
    matches = nearest(tf.random.normal((512, 128)), catalogue)
print(f"matched {len(matches)} queries a batch")
