"""Small graphs for tests, written node by node."""

from stepscope.proto import AttrValue, GraphDef, NameAttrList, NodeDef
from stepscope.proto.dtypes import parse_dtype

TASK = "/job:localhost/replica:0/task:0"
CPU, GPU, GPU1 = (f"{TASK}/device:{name}" for name in ("CPU:0", "GPU:0", "GPU:1"))


def node(name, op, *inputs, device="", beside=(), **attrs):
    """A string is a data type and a list is one of them; bytes, ints and bools are themselves."""
    values = {key: value_of(value) for key, value in attrs.items()}
    if beside:
        values["_class"] = AttrValue(list={"s": [f"loc:@{other}".encode() for other in beside]})
    return NodeDef(name=name, op=op, input=inputs, device=device, attr=values)


def value_of(value):
    if isinstance(value, AttrValue):
        return value
    if isinstance(value, list):
        return AttrValue(list={"type": map(parse_dtype, value)})
    if isinstance(value, str):
        return AttrValue(type=parse_dtype(value))
    return AttrValue(**{{bytes: "s", int: "i", bool: "b"}[type(value)]: value})


def feed(name, dtype="float32", **options):
    return node(name, "Placeholder", dtype=dtype, **options)


def variable(name, dtype="float32", **options):
    return node(name, "VarHandleOp", dtype=dtype, shape=AttrValue(shape={}), **options)


def call(name, function, inputs, outputs, **options):
    """`inputs` maps tensors to their types."""
    return node(
        name,
        "PartitionedCall",
        *inputs,
        Tin=list(inputs.values()),
        Tout=outputs,
        f=AttrValue(func=NameAttrList(name=function)),
        **options,
    )


def function(name, arguments, nodes, results):
    """`results` maps tensors to their types."""
    return {
        "signature": {
            "name": name,
            "input_arg": [{"name": arg, "type": parse_dtype(t)} for arg, t in arguments.items()],
            "output_arg": [
                {"name": f"out{at}", "type": parse_dtype(t)}
                for at, t in enumerate(results.values())
            ],
        },
        "node_def": nodes,
        "ret": {f"out{at}": tensor for at, tensor in enumerate(results)},
    }


def graph(*nodes, functions=()):
    return GraphDef(node=nodes, library={"function": functions})


def saved(folder, message, name="graph.pb"):
    (folder / name).write_bytes(message.SerializeToString())
    return folder / name
