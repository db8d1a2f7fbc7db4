"""Small graphs, written by hand for the rules that need no TensorFlow to check."""

import numpy as np

from stepscope.proto import DT_FLOAT, DT_INT32, AttrValue, GraphDef, NodeDef


def node(name, op, *inputs, **attrs):
    """An integer attribute is a type, and a list is a list of integers."""
    made = NodeDef(name=name, op=op, input=inputs)
    typed = {} if op in ("NoOp", "Const", "Placeholder") else {"T": DT_FLOAT}
    for key, value in {**typed, **attrs}.items():
        if isinstance(value, list):
            made.attr[key].list.i[:] = value
        elif isinstance(value, AttrValue):
            made.attr[key].CopyFrom(value)
        elif value is not None:
            field = {bool: "b", int: "type", bytes: "s"}[type(value)]
            setattr(made.attr[key], field, value)
    return made


def _shape(sizes):
    return {"dim": [{"size": size} for size in sizes]}


def placeholder(name, *sizes):
    return node(name, "Placeholder", dtype=DT_FLOAT, shape=AttrValue(shape=_shape(sizes)))


def constant(name, value):
    value = np.asarray(value)
    dtype, stored = (DT_INT32, "<i4") if value.dtype.kind == "i" else (DT_FLOAT, "<f4")
    content = value.astype(stored).tobytes()
    tensor = {"dtype": dtype, "tensor_shape": _shape(value.shape), "tensor_content": content}
    return node(name, "Const", dtype=dtype, value=AttrValue(tensor=tensor))


def zeros(name, *sizes):
    """A constant that takes no room in the graph."""
    tensor = {"dtype": DT_FLOAT, "tensor_shape": _shape(sizes)}
    return node(name, "Const", dtype=DT_FLOAT, value=AttrValue(tensor=tensor))


def call(name, function, *inputs):
    types = {"Tin": [DT_FLOAT] * len(inputs), "Tout": [DT_FLOAT]}
    attrs = {key: AttrValue(list={"type": value}) for key, value in types.items()}
    return node(
        name, "PartitionedCall", *inputs, T=None, f=AttrValue(func={"name": function}), **attrs
    )


def function(name, result, *nodes):
    """It takes the float `a`."""
    signature = {
        "name": name,
        "input_arg": [{"name": "a", "type": DT_FLOAT}],
        "output_arg": [{"name": "out", "type": DT_FLOAT}],
    }
    return {"signature": signature, "node_def": nodes, "ret": {"out": result}}


def save(folder, *nodes, functions=()):
    path = folder / "graph.pb"
    graph = GraphDef(node=nodes, library={"function": functions}, versions={"producer": 134})
    path.write_bytes(graph.SerializeToString())
    return path
