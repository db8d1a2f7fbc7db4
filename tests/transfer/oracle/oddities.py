"""Graphs at the edges of the rules. The first word of a name is what stepscope must do with it.

`plain` ones lower and run; `lossy-ATTRIBUTE` ones need --allow-lossy; and
`refused-KIND` ones fail in TensorFlow too.
"""

import tensorflow as tf

raw = tf.raw_ops
ONES = [1, 1, 1, 1]
NARROWEST = 2.0**-126  # the range that quantize_weights gives to a tensor of zeros


def x_of(b, *shape):
    return b.feed(list(shape), name="x")


def codes(b, *shape):
    return b.feed(list(shape), "quint8")


def quantize(b, **attrs):
    attrs = {"T": tf.quint8, "mode": "MIN_FIRST", "min_range": -2.0, "max_range": 3.0, **attrs}
    return raw.QuantizeV2(input=x_of(b, 3, 4), **attrs)


def quantized_matmul(b, **attrs):
    bounds = {"min_a": -1.0, "max_a": 1.0, "min_b": -1.0, "max_b": 2.0}
    return raw.QuantizedMatMul(a=codes(b, 4, 4), b=codes(b, 4, 4), **{**bounds, **attrs})


def zero_bias(b):
    bounds = {"min_input": -6.0, "max_input": 6.0, "min_bias": 0.0, "max_bias": NARROWEST}
    total = raw.QuantizedBiasAdd(
        input=codes(b, 9, 5), bias=codes(b, 5), out_type=tf.qint32, **bounds
    )
    wanted = {"requested_output_min": -6.0, "requested_output_max": 6.0, "out_type": tf.quint8}
    return total, raw.Requantize(input=total[0], input_min=total[1], input_max=total[2], **wanted)


def quantized_conv(b, **attrs):
    bounds = {"min_input": -1.0, "max_input": 1.0, "min_filter": -1.0, "max_filter": 2.0}
    attrs = {"strides": ONES, "padding": "SAME", **bounds, **attrs}
    return raw.QuantizedConv2D(input=codes(b, 1, 6, 6, 2), filter=codes(b, 2, 2, 2, 2), **attrs)


def conv(b, op=raw.Conv2D, size=2, **attrs):
    attrs = {"strides": ONES, "padding": "SAME", **attrs}
    return op(input=x_of(b, 1, 6, 6, 6), filter=b.constant([size, size, 6, 2]), name="y", **attrs)


def pool(b, op=raw.MaxPool, x=None, **attrs):
    attrs = {"ksize": [1, 2, 2, 1], "strides": ONES, "padding": "VALID", **attrs}
    x = x_of(b, 2, 4, 4, 4) if x is None else x
    return op(**{"value" if op is raw.AvgPool else "input": x}, **attrs)


def quantized_pool(b, op, **attrs):
    return pool(b, op, codes(b, 2, 4, 4, 4), min_input=0.0, max_input=1.0, **attrs)


def sigmoid(b, *shape):
    return tf.sigmoid(x_of(b, *shape or (2, 3)), name="y")


def refeed(b, *inputs, shape=(2, 3)):
    """A sigmoid of x, fed as `inputs` say instead."""
    y = tf.sigmoid(tf.sigmoid(tf.compat.v1.placeholder("float32", shape, "x"), name="mid"))
    b.inputs = [(name, dtype, b.values(sizes, dtype)) for name, dtype, sizes in inputs]
    return y


def named_outputs(b, *names):
    sigmoid(b)
    b.constant([3], name="c")
    tf.no_op("nothing")
    b.outputs = list(names)


def edited(b, change, y=None):
    y = sigmoid(b) if y is None else y
    b.edit(y.op.name, change)
    return y


def stock(b, y):
    b.added_ops = []
    return y


def controlled(b):
    with tf.control_dependencies([tf.no_op()]):
        late = b.constant([3])
    with tf.control_dependencies([sigmoid(b), late]):
        tf.identity(late, name="dead")
        return tf.add(late, b.feed([3]))


def fed_constant(b, shape):
    y = tf.sigmoid(b.constant([2, 3], name="c"))
    b.inputs = [("c", "float32", b.values(shape))]
    return y


def fed_default(b):
    x = tf.compat.v1.placeholder_with_default([1.0, 2.0], [None], name="x")
    b.inputs = [("x", "float32", b.values([5]))]
    return tf.sigmoid(x)


def fed_quantize(b):
    outputs = quantize(b, name="q")
    b.inputs.append(("q", "quint8", b.values([3, 4], "quint8")))
    return outputs


def fed_after_control(b):
    with tf.control_dependencies([tf.no_op()]):
        return sigmoid(b)


def constants_of_every_type(b):
    kinds = ["float16", "float64", "int8", "int16", "int64", "uint8", "uint16", "bool", "complex64"]
    made = [b.constant([2, 3], kind) for kind in kinds]
    made += [tf.constant(1, kind, [2, 2]) for kind in ("float16", "float32", "int64", "complex128")]
    made += [tf.compat.v1.constant([1, 2], "int32", [5]), tf.constant([], "float32", [2, 0])]
    return [tf.identity(constant) for constant in made]


def sized_by_data(b):
    return tf.slice(x_of(b, 6), b.feed([1], "int32", value=[0]), [-1])


def sized_by_lossy_slice(b):
    return tf.reshape(x_of(b, 2, 6), tf.stack([tf.constant([9, 3, 9])[1], -1]))


def rank_five_inside(b):
    return tf.reduce_max(tf.sigmoid(tf.expand_dims(x_of(b, 2, 2, 3, 2), 2)), 1)


def range_empty_on_zeros(b):
    x = x_of(b, 3)
    return quantized_matmul(b, min_a=tf.reduce_min(x, 0), max_a=tf.reduce_max(x, 0))


def on_device(b, device):
    with tf.device(device):
        return sigmoid(b)


def collision(b):
    b.constant([2], name="const_shape_1x2x2x1")
    return pool(b)


def requantize(b, low, high):
    wanted = {"requested_output_min": low, "requested_output_max": high, "out_type": tf.quint8}
    return raw.Requantize(input=b.constant([3], "qint32"), input_min=-1.0, input_max=1.0, **wanted)


def bounded(b, op, **operands):
    return op(features=codes(b, 3), min_features=-1.0, max_features=8.0, **operands)


def channel_gate(b):
    bounds = {"min_x": 0.0, "max_x": 1.0, "min_y": 0.0, "max_y": 2.0}
    return raw.QuantizedMul(x=codes(b, 2, 3, 4), y=codes(b, 2, 1, 4), **bounds)


def quantized_concat(b, axis):
    bounds = {"input_mins": [0.0, -1.0], "input_maxes": [1.0, 1.0]}
    return raw.QuantizedConcat(concat_dim=axis, values=[codes(b, 2, 3), codes(b, 2, 3)], **bounds)


def set_ints(name, values):
    def change(node):
        node.attr[name].list.i[:] = values

    return change


depthwise = raw.DepthwiseConv2dNative
DILATED = [1, 2, 2, 1]
OVER_DEPTH = {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2]}
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}

_BUILDS = {
    "plain-control_edges": controlled,
    "plain-no_inputs": lambda b: tf.sigmoid(b.constant([3])),
    "plain-any_output": lambda b: named_outputs(b, "y", "c", "x:0", "y:0"),
    "plain-fed_constant": lambda b: fed_constant(b, [2, 3]),
    "plain-fed_after_control": fed_after_control,
    "plain-open_batch": lambda b: refeed(b, ("x:0", "float32", [5, 3]), shape=[None, 3]),
    "plain-open_rank": lambda b: refeed(b, ("x", "float32", [5, 1, 3]), shape=None),
    "plain-constants": constants_of_every_type,
    "plain-sized_by_data": sized_by_data,
    "plain-rank_five_inside": rank_five_inside,
    "plain-empty": lambda b: tf.reduce_max(sigmoid(b, 0, 3), 0),
    "plain-to_scalar": lambda b: tf.reshape(x_of(b, 1, 1), []),
    "plain-on_cpu": lambda b: on_device(b, "/cpu:0"),
    "plain-idle_mask": lambda b: x_of(b, 4, 3)[:2],
    "plain-idle_dilation": lambda b: conv(b, size=1, dilations=DILATED),
    "plain-row_constant": lambda b: tf.reduce_max(b.constant([1, 4]), 0),
    "plain-row_constant_joined": lambda b: tf.concat([b.constant([1, 4]), x_of(b, 2, 4)], 0),
    "plain-window_beyond_input": lambda b: pool(b, raw.AvgPool, ksize=[1, 9, 7, 1], padding="SAME"),
    "plain-quantized_pool_over_depth": lambda b: quantized_pool(
        b, raw.QuantizedMaxPool, **OVER_DEPTH
    ),
    "plain-zero_weights-bias": zero_bias,
    "plain-zero_weights-matmul": lambda b: quantized_matmul(b, min_b=0.0, max_b=NARROWEST),
    "plain-zero_weights-conv": lambda b: quantized_conv(b, min_filter=0.0, max_filter=NARROWEST),
    "plain-zero_weights-dequantize": lambda b: tf.dequantize(
        codes(b, 5), 0, NARROWEST, "MIN_FIRST"
    ),
    "lossy-transpose_a": lambda b: quantized_matmul(b, transpose_a=True),
    "lossy-transpose_b": lambda b: quantized_matmul(b, transpose_b=True),
    "lossy-transpose_a-float": lambda b: tf.matmul(x_of(b, 3, 2), b.constant([3, 4]), True),
    "lossy-transpose_b-float": lambda b: tf.matmul(x_of(b, 2, 3), b.constant([4, 3]), False, True),
    "lossy-mode-combined": lambda b: quantize(b, mode="MIN_COMBINED"),
    "lossy-mode-scaled": lambda b: quantize(b, mode="SCALED", round_mode="HALF_TO_EVEN"),
    "lossy-mode-dequantize": lambda b: tf.dequantize(codes(b, 5), -1.3, 2.0),
    "lossy-T-qint8": lambda b: quantize(b, T=tf.qint8),
    "lossy-T-qint32": lambda b: quantize(b, T=tf.qint32),
    "lossy-keep_dims-max": lambda b: tf.reduce_max(x_of(b, 3, 3), 1, keepdims=True),
    "lossy-keep_dims-min": lambda b: tf.reduce_min(x_of(b, 3, 4, 2), [0, 2], keepdims=True),
    "lossy-axis": lambda b: tf.stack([x_of(b, 2, 2), b.constant([2, 2])], -1),
    "lossy-begin_mask": lambda b: x_of(b, 5)[:1:-1],
    "lossy-end_mask": lambda b: x_of(b, 5, 3)[1:, :2],
    "lossy-ellipsis_mask": lambda b: x_of(b, 5, 3, 4)[..., 1:3],
    "lossy-new_axis_mask": lambda b: x_of(b, 5, 3)[1:3, None],
    "lossy-shrink_axis_mask": lambda b: x_of(b, 5, 3)[1:3, -1],
    "lossy-shrink_axis_mask-sizes": sized_by_lossy_slice,
    "lossy-dilations": lambda b: conv(b, dilations=DILATED, padding="VALID"),
    "plain-depthwise_dilations": lambda b: conv(b, depthwise, dilations=DILATED),
    "lossy-explicit_paddings": lambda b: conv(b, **EXPLICIT),
    "lossy-data_format": lambda b: tf.nn.bias_add(x_of(b, 1, 3, 3, 3), b.constant([3]), "NCHW"),
    "lossy-name_collision": collision,
    "refused-unsupported_op-error": lambda b: stock(b, tf.nn.relu(x_of(b, 3))),
    "refused-unsupported_op-abort": lambda b: stock(b, conv(b)),
    "refused-unsupported_op-dead": lambda b: [sigmoid(b), tf.cos(1.0)][0],
    "refused-unsupported_op-loop": lambda b: tf.while_loop(lambda i: i < 3.0, tf.exp, [x_of(b)]),
    "refused-unsupported_op-variable": lambda b: tf.add(x_of(b, 2), tf.Variable([1.0, 2.0])),
    "refused-unregistered_op": lambda b: edited(b, lambda node: setattr(node, "op", "Swish")),
    "refused-unknown_attribute": lambda b: edited(b, set_ints("novel", [1])),
    "refused-invalid_node-missing": lambda b: edited(b, lambda node: node.attr.pop("T")),
    "refused-invalid_node-type": lambda b: edited(
        b, lambda node: setattr(node.attr["T"], "type", 2)
    ),
    "refused-invalid_node-inputs": lambda b: edited(b, lambda node: node.input.append("x")),
    "refused-colocation": lambda b: edited(
        b, lambda node: node.attr["_class"].list.s.append(b"loc:@gone")
    ),
    "refused-dry_run-quantized_broadcast": channel_gate,
    "refused-no_cpu_kernel": lambda b: bounded(b, raw.QuantizedReluX, max_value=6.0),
    "refused-no_cpu_kernel-type": lambda b: bounded(b, raw.QuantizedRelu, out_type=tf.qint32),
    "refused-device": lambda b: on_device(b, "/gpu:0"),
    "refused-unfed_input": lambda b: refeed(b),
    "refused-bad_input-name": lambda b: refeed(b, ("x", "float32", [2, 3]), ("z", "float32", [])),
    "refused-bad_input-twice": lambda b: refeed(
        b, ("x", "float32", [2, 3]), ("x:0", "float32", [2, 3])
    ),
    "refused-bad_input-type": lambda b: refeed(b, ("x", "int32", [2, 3])),
    "refused-bad_input-size": lambda b: refeed(b, ("x", "float32", [4, 3])),
    "plain-fed_in_the_middle": lambda b: refeed(
        b, ("x", "float32", [2, 3]), ("mid", "float32", [2, 3])
    ),
    "refused-unfed_input-above": lambda b: refeed(b, ("mid", "float32", [2, 3])),
    "refused-bad_input-middle": lambda b: refeed(
        b, ("x", "float32", [2, 3]), ("mid", "float32", [7])
    ),
    "refused-bad_input-several_outputs": fed_quantize,
    "plain-fed_default": fed_default,
    "refused-bad_input-float64": lambda b: tf.sigmoid(b.feed([2], "float64")),
    "refused-bad_input-constant": lambda b: fed_constant(b, [4, 3]),
    "refused-bad_output-name": lambda b: named_outputs(b, "z"),
    "refused-bad_output-port": lambda b: named_outputs(b, "y:1"),
    "refused-bad_output-no_op": lambda b: named_outputs(b, "nothing"),
    "refused-rank-input": lambda b: tf.reduce_max(x_of(b, 1, 2, 2, 2, 2), 0),
    "refused-rank-output": lambda b: tf.expand_dims(x_of(b, 2, 2, 2, 2), 0),
    "refused-rank-constant": lambda b: tf.reduce_max(b.constant([1, 2, 2, 2, 2]), 0),
    "refused-rank-reshape": lambda b: tf.reduce_max(tf.reshape(x_of(b, 4), [1, 1, 1, 2, 2]), 0),
    "refused-constant_type": lambda b: [sigmoid(b), tf.constant("label")][0],
    "refused-several_outputs": lambda b: tf.expand_dims(quantize(b)[0], 0),
    "refused-paddings-computed": lambda b: tf.pad(x_of(b, 2), tf.identity([[1, 1]])),
    "refused-paddings-int64": lambda b: tf.pad(x_of(b, 2), tf.constant([[1, 1]], tf.int64)),
    "refused-dry_run-channels_first": lambda b: conv(b, data_format="NCHW"),
    "refused-dry_run-pool_channels_first": lambda b: pool(
        b, data_format="NCHW", ksize=[1, 1, 2, 2]
    ),
    "refused-dry_run-five_strides": lambda b: edited(b, set_ints("strides", [1] * 5), conv(b)),
    "refused-dry_run-quantized_dilations": lambda b: quantized_conv(b, dilations=DILATED),
    "refused-dry_run-quantized_strides": lambda b: quantized_conv(b, strides=[1, 1, 2, 1]),
    "refused-dry_run-depthwise_strides": lambda b: conv(b, depthwise, strides=[1, 1, 2, 1]),
    "plain-depthwise_dilations-valid": lambda b: conv(
        b, depthwise, dilations=DILATED, padding="VALID"
    ),
    "refused-dry_run-pool_over_batch": lambda b: pool(b, ksize=[2, 1, 1, 1]),
    "refused-dry_run-average_over_depth": lambda b: pool(b, raw.AvgPool, **OVER_DEPTH),
    "refused-dry_run-quantized_average_over_depth": lambda b: quantized_pool(
        b, raw.QuantizedAvgPool, **OVER_DEPTH
    ),
    "refused-dry_run-negative_axis": lambda b: quantized_concat(b, -1),
    "refused-dry_run-backwards_range": lambda b: quantize(b, min_range=4.0),
    "refused-dry_run-round_mode": lambda b: quantize(b, round_mode="HALF_TO_EVEN"),
    "refused-dry_run-positive_range": lambda b: requantize(b, 1.0, 2.0),
    "refused-dry_run-empty_range": range_empty_on_zeros,
    "refused-dry_run-reshape_on_zeros": lambda b: tf.reshape(
        x_of(b, 6), b.feed([2], "int32", value=[2, 3])
    ),
}


def _case(build):
    """A build returns its outputs, or None if it has named them itself."""

    def make(b):
        outputs = build(b)
        b.output([] if outputs is None else outputs)

    return make


CASES = {name: _case(build) for name, build in _BUILDS.items()}
