"""Messages made by TensorFlow's own classes, which are not instances of ours."""

from typing import TypeVar

from google.protobuf.message import Message

from stepscope.errors import UsageError

M = TypeVar("M", bound=Message)


def adopt(message: Message, message_type: type[M]) -> M:
    """`message` as an instance of `message_type`, parsed anew if another package made it."""
    if isinstance(message, message_type):
        return message
    wanted = message_type.DESCRIPTOR
    if not isinstance(message, Message) or message.DESCRIPTOR.full_name != wanted.full_name:
        raise UsageError(f"expected a {wanted.name} message, not {type(message).__name__}")
    return message_type.FromString(message.SerializeToString())
