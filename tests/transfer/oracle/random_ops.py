"""For each op, a graph of many random uses of it that lose no attribute."""

import numpy as np
import tensorflow as tf

raw = tf.raw_ops
USES = 12
CASES = {}


def uses(*op_types):
    def register(use):
        for op_type in op_types:
            op = getattr(raw, op_type)
            CASES[f"op-{op_type}"] = lambda b, op=op: [b.output(use(b, op)) for _ in range(USES)]

    return register


def any_number(b):
    return b.pick("float32", "float32", "int32")


def broadcast_pair(b, dtype):
    shape = b.shape(0)
    other = [b.pick(size, size, 1) for size in shape[b.between(0, len(shape)) :]]
    return [b.feed(shape, dtype), b.operand(other, dtype)][:: b.pick(1, -1)]


def image(b, dtype="float32"):
    return b.operand([b.between(1, 2), b.between(4, 9), b.between(4, 9), b.between(1, 4)], dtype)


def sweep(b, square=False):
    down = b.between(1, 5)
    strides = [1, down, down if square else b.between(1, 5), 1]
    return {"strides": strides, "padding": b.pick("SAME", "VALID")}


def window(b):
    return {"ksize": [1, b.between(1, 4), b.between(1, 4), 1], **sweep(b)}


def filters(b, x, dtype="float32"):
    return b.constant([b.between(1, 4), b.between(1, 4), int(x.shape[3]), b.between(1, 3)], dtype)


def parts(b, dtype):
    shape = b.shape()
    axis = b.between(0, len(shape) - 1)
    shapes = [[*shape[:axis], b.between(1, 3), *shape[axis + 1 :]] for _ in range(b.between(2, 4))]
    make = b.feed if dtype != "qint32" else b.constant
    if dtype == "qint32":
        shapes = [[max(size, 2) for size in part] for part in shapes]
    return axis, [make(shapes[0], dtype), *(b.operand(part, dtype) for part in shapes[1:])]


def new_shape(b, x):
    sizes = [int(size) for size in b.random.permutation(x.shape.as_list())]
    sizes = b.pick(sizes, [int(np.prod(sizes))], [1, int(np.prod(sizes))], [*sizes[:-1], -1])
    return tf.constant(sizes, b.pick(tf.int32, tf.int64))


def wide(b):
    """32-bit codes; their rank shows in the outputs, so they have no leading 1."""
    shape = [b.between(2, 9), *b.shape(0, 3)]
    return b.constant(b.pick(shape, shape, shape, [200, 200]), "qint32")


def narrow_or_wide(b):
    return b.pick(lambda: b.feed(b.shape(), "quint8"), lambda: wide(b))()


@uses("Identity", "Sigmoid", "Tanh", "Relu", "Relu6", "Neg")
def _(b, op):
    return op(**{first_argument(op): b.feed(b.shape(0)) * b.pick(1.0, 5.0, 200.0)})


def first_argument(op):
    names = {"Identity": "input", "Relu": "features", "Relu6": "features"}
    return names.get(op.__name__, "x")


@uses("Exp", "Sqrt", "Rsqrt")
def _(b, op):
    return op(x=tf.sigmoid(b.feed(b.shape(0))))


@uses("Softmax")
def _(b, op):
    return op(logits=b.feed(b.shape()) * b.pick(1.0, 100.0))


@uses("Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum")
def _(b, op):
    x, y = broadcast_pair(b, any_number(b))
    return op(x=x, y=y)


@uses("RealDiv")
def _(b, op):
    x, y = broadcast_pair(b, "float32")
    return op(x=x, y=tf.exp(tf.tanh(y)))


@uses("Min", "Max", "Sum", "Mean")
def _(b, op):
    x = b.operand(b.shape(), "float32" if op is raw.Mean else any_number(b))
    rank = len(x.shape)
    axes = [axis - b.pick(0, rank) for axis in range(rank) if b.pick(True, False)]
    return op(input=x, axis=tf.constant(b.pick(axes, b.between(-rank, rank - 1)), tf.int32))


@uses("Reshape")
def _(b, op):
    x = b.operand(b.shape(), b.pick("float32", "int32", "quint8"))
    return op(tensor=x, shape=new_shape(b, x))


@uses("Shape")
def _(b, op):
    x = b.feed(b.shape())
    return tf.reshape(x, tf.stack([tf.reshape(tf.slice(op(input=x), [0], [1]), []), -1]))


@uses("ExpandDims")
def _(b, op):
    x = b.pick(b.feed, b.constant)(b.shape(0, 3))
    return op(input=x, axis=b.between(-len(x.shape) - 1, len(x.shape)))


@uses("Transpose")
def _(b, op):
    x = b.pick(b.feed, b.constant)(b.shape())
    return op(x=x, perm=b.random.permutation(len(x.shape)).astype(b.pick("int32", "int64")))


@uses("Pad")
def _(b, op):
    x = b.operand(b.shape(), any_number(b))
    return op(input=x, paddings=b.random.randint(0, 3, (len(x.shape), 2)).astype("int32"))


@uses("Pack")
def _(b, op):
    shape, dtype = b.shape(0, 3), any_number(b)
    others = [b.pick(b.feed, b.constant)(shape, dtype) for _ in range(b.between(0, 3))]
    return op(values=[b.feed(shape, dtype), *others], axis=b.pick(0, 0, -len(shape) - 1))


@uses("ConcatV2")
def _(b, op):
    axis, values = parts(b, any_number(b))
    return op(values=values, axis=axis - b.pick(0, len(values[0].shape)))


@uses("Concat")
def _(b, op):
    axis, values = parts(b, any_number(b))
    return op(concat_dim=axis, values=values)


@uses("Slice")
def _(b, op):
    shape = b.shape()
    begin = [b.between(0, size - 1) for size in shape]
    size = [b.pick(-1, b.between(0, end - at), end - at) for at, end in zip(begin, shape)]  # noqa: B905
    return op(input=b.pick(b.feed, b.constant)(shape), begin=begin, size=size)


@uses("StridedSlice")
def _(b, op):
    x = b.operand([size + 2 for size in b.shape()])
    strides = [b.pick(1, 1, 2, 3, -1, -2) for _ in range(b.between(1, len(x.shape)))]
    ends = [[b.pick(0, 1, -9, -3), b.pick(2, 9, -1, 0)][:: np.sign(step)] for step in strides]
    begin, end = np.transpose(ends).tolist()
    return op(input=x, begin=begin, end=end, strides=strides)


@uses("MatMul")
def _(b, op):
    rows, inner, columns = b.shape(3, 3)
    return op(a=b.feed([rows, inner]), b=b.constant([inner, columns]))


@uses("BiasAdd")
def _(b, op):
    shape = b.shape(2)
    return op(value=b.feed(shape), bias=b.constant(shape[-1:]))


@uses("Conv2D", "DepthwiseConv2dNative")
def _(b, op):
    x = image(b)
    return op(input=x, filter=filters(b, x) * 0.3, **sweep(b, square=op is not raw.Conv2D))


@uses("MaxPool")
def _(b, op):
    if b.between(0, 4):
        return op(input=image(b), **window(b))
    return op(input=b.feed([2, 3, 2, 6]), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")


@uses("AvgPool")
def _(b, op):
    return op(value=image(b), **window(b))


@uses("QuantizeV2")
def _(b, op):
    if b.between(0, 3):
        x, (low, high) = b.feed([40, 9]), b.range()
        x *= b.pick(high - low, 1.0)
    else:  # every value is halfway between two codes
        x, low, high = b.feed([300], value=np.arange(300) - 140.5), -127.0, 128.0
    return op(input=x, min_range=low, max_range=high, T=tf.quint8, mode="MIN_FIRST")


@uses("Dequantize")
def _(b, op):
    codes = b.operand([7, 9], b.pick("quint8", "quint8", "qint32", "qint8", "quint16", "qint16"))
    low, high = b.range()
    return op(input=codes, min_range=low, max_range=b.pick(high, high, high, low), mode="MIN_FIRST")


@uses("RequantizationRange")
def _(b, op):
    low, high = b.range()
    return op(input=wide(b), input_min=low, input_max=high)


@uses("QuantizeDownAndShrinkRange")
def _(b, op):
    low, high = b.range()
    return op(input=wide(b), input_min=low, input_max=high, out_type=tf.quint8)


@uses("Requantize")
def _(b, op):
    codes, (low, high) = wide(b), b.range()
    used = raw.RequantizationRange(input=codes, input_min=low, input_max=high)
    start, stop = b.pick(used, used, (0.0, 0.0), (-0.3, 0.7), (0.0, 6.0))
    wanted = {"requested_output_min": start, "requested_output_max": stop}
    return op(input=codes, input_min=low, input_max=high, out_type=tf.quint8, **wanted)


def ranges(b, *names):
    bounds = {}
    for name in names:
        bounds[f"min_{name}"], bounds[f"max_{name}"] = b.range()
    return bounds


@uses("QuantizedConv2D")
def _(b, op):
    x = image(b, "quint8")
    bounds = ranges(b, "input", "filter")
    return op(input=x, filter=filters(b, x, "quint8"), **bounds, **sweep(b, square=True))


@uses("QuantizedMatMul")
def _(b, op):
    rows, inner, columns = b.between(1, 5), b.between(1, 300), b.between(1, 5)
    a, other = b.feed([rows, inner], "quint8"), b.constant([inner, columns], "quint8")
    return op(a=a, b=other, **ranges(b, "a", "b"))


@uses("QuantizedBiasAdd")
def _(b, op):
    shape, dtype = [b.between(2, 5), *b.shape(1, 3)], b.pick("quint8", "quint8", "qint8")
    x, bias = b.operand(shape, dtype), b.constant(shape[-1:], dtype)
    return op(input=x, bias=bias, out_type=tf.qint32, **ranges(b, "input", "bias"))


@uses("QuantizedAdd", "QuantizedMul")
def _(b, op):
    shape = [b.between(2, 9), b.between(2, 30)]
    other = b.pick(shape, shape, shape[1:], [shape[0], 1], [])
    x, y = [b.feed(b.pick(shape, shape, other), "quint8"), b.operand(other, "quint8")][
        :: b.pick(1, -1)
    ]
    return op(x=x, y=y, **ranges(b, "x", "y"))


@uses("QuantizedRelu", "QuantizedRelu6")
def _(b, op):
    x = narrow_or_wide(b)
    return op(features=x, out_type=x.dtype, **ranges(b, "features"))


@uses("QuantizedMaxPool", "QuantizedAvgPool")
def _(b, op):
    return op(input=image(b, "quint8"), **ranges(b, "input"), **window(b))


@uses("QuantizedReshape")
def _(b, op):
    x, (low, high) = narrow_or_wide(b), b.range()
    return op(tensor=x, shape=tf.constant([-1, 1]), input_min=low, input_max=high)


@uses("QuantizedConcat")
def _(b, op):
    axis, values = parts(b, b.pick("quint8", "quint8", "qint32"))
    shared = b.range()
    lows, highs = zip(*(b.pick(shared, b.range()) for _ in values))  # noqa: B905
    return op(concat_dim=axis, values=values, input_mins=lows, input_maxes=highs)
