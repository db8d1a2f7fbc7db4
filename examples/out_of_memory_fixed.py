"""out_of_memory.py within the same limit."""

import os

# The CPU stands in for a device with 256 MiB.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
os.environ["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = "256"

import tensorflow as tf


@tf.function
def nearest(queries, catalogue):
    # The fix: |q - c|^2 = |q|^2 - 2 q.c + |c|^2, and |q|^2 does not affect which c is nearest.
    products = tf.matmul(queries, catalogue, transpose_b=True)
    distances = tf.reduce_sum(tf.square(catalogue), axis=1) - 2 * products
    return tf.argmin(distances, axis=1)


catalogue = tf.random.normal((4096, 128))
for _ in range(20):
    matches = nearest(tf.random.normal((512, 128)), catalogue)
print(f"matched {len(matches)} queries a batch")
