"""Small networks of several architectures, in float and after quantize_nodes."""

import numpy as np
import tensorflow as tf

EIGHT_BITS = [
    "backport_concatv2",
    "quantize_weights(minimum_size=8)",
    "quantize_nodes(ignore_op=Add, ignore_op=Mul)",
    "sort_by_execution_order",
]


def weights(b, *shape):
    return tf.constant(b.values(shape) / np.float32(np.prod(shape[:-1]) ** 0.5), name="weights")


def conv(b, x, size, channels, stride=1, padding="SAME"):
    with tf.name_scope("conv"):
        x = tf.nn.conv2d(x, weights(b, size, size, int(x.shape[3]), channels), stride, padding)
        return tf.nn.relu(tf.nn.bias_add(x, b.constant([channels], name="bias")))


def dense(b, x, width):
    with tf.name_scope("dense"):
        x = tf.matmul(x, weights(b, int(x.shape[1]), width))
        return tf.nn.bias_add(x, b.constant([width], name="bias"))


def classify(b, x):
    logits = dense(b, tf.reshape(x, [int(x.shape[0]), -1]), b.between(3, 6))
    b.output(tf.nn.softmax(logits, name="probs"))


def picture(b):
    return b.feed([b.between(1, 2), b.between(8, 11), b.between(8, 11), 3], name="image")


def perceptron(b):
    x = b.feed([b.between(1, 4), b.between(5, 20)], name="x")
    for _ in range(3):
        x = tf.nn.relu(dense(b, x, b.between(4, 16)))
    classify(b, x)


def lenet(b):
    x = tf.nn.max_pool2d(conv(b, picture(b), 3, 4, padding="VALID"), 2, 2, "SAME")
    classify(b, tf.nn.avg_pool2d(conv(b, x, 2, 6), 3, 2, "SAME"))


def squeezenet(b):
    x = conv(b, picture(b), 3, 8, stride=2)
    for _ in range(2):
        x = conv(b, x, 1, 3)
        x = tf.concat([conv(b, x, 1, 4), conv(b, x, 3, 4), tf.nn.max_pool2d(x, 3, 1, "SAME")], 3)
    classify(b, x)


def alexnet(b):
    x = conv(b, b.feed([1, 24, 23, 3], name="image"), 5, 6, stride=4, padding="VALID")
    classify(b, conv(b, tf.nn.max_pool2d(x, 2, 1, "VALID"), 1, 4, stride=3))


def resnet(b):
    x = conv(b, picture(b), 3, 4)
    for _ in range(2):
        x = tf.nn.relu(tf.add(x, conv(b, conv(b, x, 3, 4), 1, 4)))
    classify(b, tf.nn.avg_pool2d(x, 4, 4, "VALID"))


def two_towers(b):
    left, right = (dense(b, b.feed([2, 9], name=name), 8) for name in ("query", "item"))
    gated = tf.multiply(tf.sigmoid(left), right, name="gated")
    b.output(gated)
    classify(b, tf.concat([gated, left], 1))


def mobilenet(b):
    x = tf.pad(picture(b), [[0, 0], [0, 1], [0, 1], [0, 0]])
    x = tf.nn.relu6(tf.nn.depthwise_conv2d(x, weights(b, 3, 3, 3, 2), [1, 2, 2, 1], "VALID"))
    classify(b, tf.tanh(tf.transpose(conv(b, x, 1, 5), [0, 3, 1, 2])))


def quantized(network):
    def make(b):
        network(b)
        b.transforms, b.added_ops = EIGHT_BITS, []

    return make


def wholly_quantized(b):
    """With the 8-bit ops that the stock table lacks."""
    x = conv(b, picture(b), 3, 4)
    classify(b, tf.nn.relu6(tf.add(x, tf.multiply(conv(b, x, 1, 4), b.constant([4])))))
    b.transforms = ["quantize_weights(minimum_size=8)", "quantize_nodes"]


_QUANTIZABLE = (perceptron, lenet, alexnet, squeezenet, resnet, two_towers)
CASES = {
    "model-8bit-wholly": wholly_quantized,
    **{f"model-float-{network.__name__}": network for network in (*_QUANTIZABLE, mobilenet)},
    **{f"model-8bit-{network.__name__}": quantized(network) for network in _QUANTIZABLE},
}
