"""Seeded random tensors, and the graph of one case."""

import numpy as np
import tensorflow as tf
from tensorflow.tools.graph_transforms import TransformGraph

ADDED_OPS = [
    *("Conv2D", "DepthwiseConv2dNative", "MatMul", "BiasAdd", "Relu", "Relu6", "Tanh"),
    *("MaxPool", "AvgPool", "ConcatV2", "Pad", "Transpose"),
    *("AddV2", "RealDiv", "Maximum", "Minimum", "Neg", "Exp", "Sqrt", "Rsqrt", "Sum", "Mean"),
    *("Concat", "Shape", "QuantizedAdd", "QuantizedMul", "QuantizedRelu6"),
]
_STORAGE = {
    "quint8": "uint8",
    "qint8": "int8",
    "quint16": "uint16",
    "qint16": "int16",
    "qint32": "int32",
}


class Builder:
    """A case's function builds in the default graph, and may set the attributes here."""

    def __init__(self, seed):
        self.random = np.random.RandomState(seed)
        self.inputs, self.outputs = [], []
        self.added_ops = ADDED_OPS
        self.transforms = []
        self.edits = []

    def between(self, low, high):
        return int(self.random.randint(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, low=1, high=4):
        return [self.between(1, 5) for _ in range(self.between(low, high))]

    def values(self, shape, dtype="float32"):
        if dtype in _STORAGE:
            limits = np.iinfo(_STORAGE[dtype])
            shift = self.pick(0, 8, 15) if dtype == "qint32" else 0
            codes = self.random.randint(limits.min, limits.max + 1, shape, np.int64) >> shift
            return np.asarray(codes).astype(_STORAGE[dtype])
        return np.asarray(self.random.normal(0, 20 if "int" in dtype else 1, shape)).astype(dtype)

    def feed(self, shape, dtype="float32", name=None, value=None):
        tensor = tf.compat.v1.placeholder(dtype, shape, name)
        value = (
            self.values(shape, dtype)
            if value is None
            else np.asarray(value, _STORAGE.get(dtype, dtype))
        )
        self.inputs.append((tensor.op.name, dtype, value))
        return tensor

    def constant(self, shape, dtype="float32", name="Const"):
        return tf.constant(self.values(shape, dtype), tf.as_dtype(dtype), name=name)

    def operand(self, shape, dtype="float32"):
        """An input or a constant; an input where its rank could not be told otherwise."""
        feedable = dtype in ("float32", "int32", "quint8")
        if feedable and (list(shape[:1]) == [1] or self.pick(True, False)):
            return self.feed(shape, dtype)
        return self.constant(shape, dtype)

    def range(self):
        """Mostly around zero, but also on one side of it."""
        low, high = np.sort(self.random.normal(0, self.pick(0.01, 1, 300), 2))
        low, high = self.pick(
            (-abs(low), abs(high)), (-abs(low), abs(high)), (0, abs(high)), (low, high)
        )
        return [tf.constant(low, tf.float32), tf.constant(high, tf.float32)]

    def output(self, tensors):
        self.outputs += [tensor.name for tensor in tf.nest.flatten(tensors)]

    def edit(self, name, change):
        """Change a node afterwards, in a way that the Python API would refuse."""
        self.edits.append((name, change))

    def finish(self):
        graph = tf.compat.v1.get_default_graph().as_graph_def()
        if self.transforms:
            names = [name for name, _, _ in self.inputs]
            nodes = [name.partition(":")[0] for name in self.outputs]
            graph = TransformGraph(graph, names, nodes, self.transforms)
        for name, change in self.edits:
            change(next(node for node in graph.node if node.name == name))
        # The order in the file decides the ids.
        order = self.random.permutation(len(graph.node))
        return type(graph)(node=[graph.node[int(at)] for at in order], versions=graph.versions)
