"""A message to and from its three encodings."""

import json
from typing import Any, Literal, TypeAlias, TypeVar

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError, Message

from stepscope.limits import MAX_NESTING

M = TypeVar("M", bound=Message)
Encoding: TypeAlias = Literal["binary", "text", "json"]


def encode(message: Message, encoding: Encoding) -> bytes:
    """Text and JSON leave out the fields that our schemas do not declare; binary keeps them."""
    if encoding == "binary":
        return message.SerializeToString(deterministic=True)
    if encoding == "text":
        return text_format.MessageToString(message, as_utf8=True).encode()
    return (json_format.MessageToJson(message) + "\n").encode()


def has_undeclared_fields(message: Message) -> bool:
    declared = type(message)()
    declared.CopyFrom(message)
    declared.DiscardUnknownFields()
    return declared.ByteSize() != message.ByteSize()


def from_text(text: str, message_type: type[M]) -> tuple[M, bool]:
    """The message, and whether undeclared fields were skipped. Raises DecodeError."""
    try:
        try:
            return text_format.Merge(text, message_type()), False
        except text_format.ParseError as error:
            if "has no field named" not in str(error):
                raise
            return text_format.Merge(text, message_type(), allow_unknown_field=True), True
    except text_format.ParseError as error:
        raise DecodeError(_brief(f"line {error}")) from error
    except RecursionError as error:
        raise DecodeError(f"nested more than {MAX_NESTING} deep") from error


def from_json(value: Any, message_type: type[M]) -> tuple[M, bool]:
    """As `from_text`, for parsed JSON."""
    if not isinstance(value, dict):
        raise DecodeError(f"expected a JSON object, not {_brief(json.dumps(value))}")
    try:
        try:
            return json_format.ParseDict(value, message_type()), False
        except json_format.ParseError as error:
            if "has no field named" not in str(error):
                raise
            return json_format.ParseDict(value, message_type(), ignore_unknown_fields=True), True
    except json_format.ParseError as error:
        raise DecodeError(_brief(str(error))) from error


def _brief(message: str) -> str:
    line = message.partition("\n")[0]
    return line if len(line) <= 200 else f"{line[:120]} ... {line[-75:]}"
