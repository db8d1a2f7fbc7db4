"""Run by TensorFlow 2: saves a graph and some errors, and logs where a Session puts the graph."""

import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.python.client import device_lib

folder = Path(sys.argv[1])
(folder / "devices.txt").write_text(str(device_lib.list_local_devices()))

with tf.Graph().as_default() as graph:
    with tf.device("/cpu:1"):
        weight = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], name="weight")

    @tf.function
    def scale(x):
        value = tf.raw_ops.ReadVariableOp(resource=weight, dtype=tf.float32, name="read")
        with tf.device("/cpu:2"):
            root = tf.sqrt(value, name="root")
        return tf.multiply(x, root, name="product")

    x = tf.compat.v1.placeholder(tf.float32, [], name="x")
    result = scale(x)
    start = tf.raw_ops.AssignVariableOp(resource=weight, value=4.0)
(folder / "call.pb").write_bytes(graph.as_graph_def().SerializeToString())

config = tf.compat.v1.ConfigProto(device_count={"CPU": 3, "GPU": 0})
config.log_device_placement = True
config.graph_options.rewrite_options.disable_meta_optimizer = True
with tf.compat.v1.Session(graph=graph, config=config) as session:
    session.run(start)
    session.run(result, {x: 1})

failures = {
    "eager": lambda: tf.linalg.det(tf.ones([2, 2], tf.float16)),
    "xla": lambda: tf.function(tf.linalg.sqrtm, jit_compile=True)(tf.eye(2)),
    "invalid": lambda: tf.raw_ops.Sin(x=tf.constant(1)),
}
for name, fail in failures.items():
    try:
        fail()
    except tf.errors.OpError as error:
        (folder / f"{name}.txt").write_text(f"{type(error).__name__}: {error}")
