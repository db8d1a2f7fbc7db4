"""python what_if.py FOLDER KIND: traces random graphs before and after one op is made faster.

KIND is `sleeps` or `compute`. For each case N it writes the event files N/before and N/after, and
N/change.json with the op and the number of threads.
"""

import json
import random
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

CASES, OPS, STEPS, FACTOR = 12, 14, 7, 4
THREADS = {"sleeps": (1, 2, 4, 16), "compute": (1, 2)}
folder, kind = Path(sys.argv[1]), sys.argv[2]


def sleeping(name, inputs, size):
    def sleep(*_):
        time.sleep(size / 1000)
        return np.float32(0)

    return tf.py_func(sleep, inputs, tf.float32, name=name)


def computing(name, inputs, size):
    """A product whose work is proportional to `size`."""
    left, right = (tf.Variable(tf.ones(shape)) for shape in ([round(size * 48), 768], [768, 768]))
    with tf.control_dependencies(inputs):
        return tf.raw_ops.MatMul(a=left.read_value(), b=right.read_value(), name=name)


def trace(path, sizes, inputs, threads):
    config = tf.ConfigProto(
        inter_op_parallelism_threads=threads,
        intra_op_parallelism_threads=1,
        use_per_session_threads=True,
    )
    # Grappler would prune the products, whose results nothing reads.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        ops = []
        for index, size in enumerate(sizes):
            make = sleeping if kind == "sleeps" else computing
            ops.append(make(f"op{index}", [ops[earlier] for earlier in inputs[index]], size))
        everything = tf.group(ops)
        session.run(tf.global_variables_initializer())
        session.run(everything)
        writer = tf.summary.FileWriter(str(path))
        for step in range(STEPS):
            run = tf.RunMetadata()
            options = tf.RunOptions(
                trace_level=tf.RunOptions.SOFTWARE_TRACE, output_partition_graphs=True
            )
            session.run(everything, options=options, run_metadata=run)
            writer.add_run_metadata(run, f"step{step}")
        writer.close()


for case in range(CASES):
    choose = random.Random(case)
    sizes = [choose.uniform(4, 24) for _ in range(OPS)]
    inputs = [choose.sample(range(index), min(index, choose.randint(1, 2))) for index in range(OPS)]
    changed = choose.choice(sorted(range(OPS), key=sizes.__getitem__)[-OPS // 2 :])
    threads = THREADS[kind][case % len(THREADS[kind])]
    trace(folder / f"{case}/before", sizes, inputs, threads)
    sizes[changed] /= FACTOR
    trace(folder / f"{case}/after", sizes, inputs, threads)
    change = {"op": f"op{changed}", "factor": FACTOR, "threads": threads}
    (folder / f"{case}/change.json").write_text(json.dumps(change))
