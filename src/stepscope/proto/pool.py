"""The descriptors, in a pool of our own so that TensorFlow's can be loaded beside them."""

from pathlib import Path

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import Message

_POOL = descriptor_pool.DescriptorPool()
_SET = FileDescriptorSet.FromString(Path(__file__).with_name("schemas.binpb").read_bytes())

FILES = [_POOL.AddSerializedFile(file.SerializeToString()) for file in _SET.file]
MESSAGE_TYPES: dict[str, type[Message]] = {
    name: message_factory.GetMessageClass(descriptor)
    for file in FILES
    for name, descriptor in file.message_types_by_name.items()
}
