"""Writes an 8-bit convolutional network and an input for it, or runs it. Needs TensorFlow 1.15.

python quantized_network.py make FOLDER LAYERS
python quantized_network.py run FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.tools.graph_transforms import TransformGraph

TRANSFORMS = ["quantize_weights", "quantize_nodes", "sort_by_execution_order"]


def make(folder, layers):
    random = np.random.RandomState(0)
    x = tf.compat.v1.placeholder(tf.float32, [1, 224, 224, 3], "image")
    for layer in range(layers):
        depth = int(x.shape[3])
        weights = random.normal(0, (2 / (9 * depth)) ** 0.5, [3, 3, depth, 128]).astype("float32")
        x = tf.nn.conv2d(x, weights, 2 if layer < 3 else 1, "SAME")
        x = tf.nn.relu(tf.nn.bias_add(x, random.normal(0, 0.1, 128).astype("float32")))
    tf.nn.softmax(x, name="probs")
    graph = tf.compat.v1.get_default_graph().as_graph_def()
    folder.mkdir()
    (folder / "graph.pb").write_bytes(
        TransformGraph(graph, ["image"], ["probs"], TRANSFORMS).SerializeToString()
    )
    np.savez(str(folder / "inputs.npz"), image=random.rand(1, 224, 224, 3).astype("float32"))


def run(folder):
    graph = tf.compat.v1.GraphDef.FromString((folder / "graph.pb").read_bytes())
    tf.import_graph_def(graph, name="")
    with tf.compat.v1.Session() as session:
        probs = session.run("probs:0", {"image:0": np.load(str(folder / "inputs.npz"))["image"]})
    np.save(str(folder / "session.npy"), probs)


if sys.argv[1] == "make":
    make(Path(sys.argv[2]), int(sys.argv[3]))
else:
    run(Path(sys.argv[2]))
