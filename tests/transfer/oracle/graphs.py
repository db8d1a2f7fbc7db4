"""The cases that judge.py puts to TensorFlow 1.15, gathered from the modules beside this one."""

import zlib
from collections import namedtuple

import models
import oddities
import random_ops
import tensorflow as tf
from builder import ADDED_OPS, Builder

__all__ = ["ADDED_OPS", "cases"]

Case = namedtuple("Case", "name graph inputs outputs added_ops")


def cases(seed, rounds, only):
    makers = list(oddities.CASES.items())
    for module in (random_ops, models):
        makers += [
            (f"{name}-{turn}", make)
            for name, make in module.CASES.items()
            for turn in range(rounds)
        ]
    for name, make in makers:
        if only and not name.startswith(tuple(only)):
            continue
        builder = Builder(seed ^ zlib.crc32(name.encode()))
        with tf.Graph().as_default():
            make(builder)
            graph = builder.finish()
        yield Case(name, graph, builder.inputs, builder.outputs, builder.added_ops)
