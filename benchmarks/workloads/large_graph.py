"""`make FILE NODES` writes a deep training graph; `session FILE` has TensorFlow place it."""

import sys
from pathlib import Path

import tensorflow.compat.v1 as tf


def layer() -> tf.GraphDef:
    """A dense layer with its optimiser, a colocation group and an op that only the CPU has."""
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [8, 16], name="x")
        weights = tf.get_variable("w", [16, 16], use_resource=True)
        y = tf.nn.relu(tf.matmul(x, weights), name="y")
        loss = tf.reduce_mean(tf.square(y))
        tf.summary.scalar("loss", loss)
        tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    return graph.as_graph_def()


def make(path: str, count: int) -> None:
    """Copies of the layer, each reading the one before: far quicker than building them all."""
    template = layer()
    graph = tf.GraphDef(versions=template.versions)
    for number in range(-(-count // len(template.node))):
        scope = f"layer{number}/"
        for original in template.node:
            node = graph.node.add()
            node.CopyFrom(original)
            node.name = scope + node.name
            node.input[:] = [
                f"^{scope}{name[1:]}" if name[0] == "^" else scope + name for name in node.input
            ]
            if "_class" in node.attr:
                groups = node.attr["_class"].list.s
                groups[:] = [group.replace(b"@", f"@{scope}".encode()) for group in groups]
            if number and original.name == "x":
                node.op = "Identity"
                node.input.append(f"layer{number - 1}/y")
                node.ClearField("attr")
                node.attr["T"].type = tf.float32.as_datatype_enum
    Path(path).write_bytes(graph.SerializeToString())


def session(path: str) -> None:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString(Path(path).read_bytes()), name="")
        nothing = tf.no_op()
    # A Session places the whole graph at its first run, whatever is fetched.
    with tf.Session(graph=graph) as running:
        running.run(nothing)


if sys.argv[1] == "make":
    make(sys.argv[2], int(sys.argv[3]))
else:
    session(sys.argv[2])
