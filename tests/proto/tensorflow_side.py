"""Run by TensorFlow's interpreter: reads our messages, and writes its own and its descriptors."""

import json
import sys
from pathlib import Path
from random import Random

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, text_format
from google.protobuf.message_factory import GetMessageClass
from random_messages import random_message
from tensorflow.core.framework import (  # noqa: F401
    device_attributes_pb2,
    graph_transfer_info_pb2,
    kernel_def_pb2,
    log_memory_pb2,
)
from tensorflow.core.protobuf import bfc_memory_map_pb2, config_pb2, saved_model_pb2  # noqa: F401
from tensorflow.core.util import event_pb2  # noqa: F401
from tensorflow.tsl.profiler.protobuf import xplane_pb2  # noqa: F401

POOL = descriptor_pool.Default()


def class_of(name):
    return GetMessageClass(POOL.FindMessageTypeByName(name))


def described(descriptor, description):
    descriptor.CopyToProto(description)
    return description.SerializeToString().hex()


def read(name, encoded):
    messages = [
        class_of(name).FromString(bytes.fromhex(encoded["binary"])),
        text_format.Parse(bytes.fromhex(encoded["text"]).decode(), class_of(name)()),
        json_format.Parse(bytes.fromhex(encoded["json"]), class_of(name)()),
    ]
    return [message.SerializeToString().hex() for message in messages]


def write(name, seed):
    message = random_message(class_of(name), Random(f"theirs {name} {seed}"))
    return {
        "binary": message.SerializeToString().hex(),
        "text": text_format.MessageToString(message).encode().hex(),
        "json": json_format.MessageToJson(message).encode().hex(),
    }


asked = json.loads(Path(sys.argv[1]).read_text())
answer = {
    "messages": {
        name: described(POOL.FindMessageTypeByName(name), descriptor_pb2.DescriptorProto())
        for name in asked["ours"]
    },
    "enums": {
        name: {value.name: value.number for value in POOL.FindEnumTypeByName(name).values}
        for name in asked["enums"]
    },
    "read": {name: [read(name, one) for one in ours] for name, ours in asked["ours"].items()},
    "written": {name: [write(name, seed) for seed in range(3)] for name in asked["core"]},
}
Path(sys.argv[2]).write_text(json.dumps(answer))
