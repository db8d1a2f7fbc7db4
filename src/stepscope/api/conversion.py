"""A saved message in another encoding."""

from dataclasses import dataclass

from google.protobuf.message import EncodeError, Message

from stepscope.errors import EmptyInputError, LimitError, UnrecognisedInputError
from stepscope.limits import MAX_NESTING
from stepscope.proto.encodings import Encoding, encode, has_undeclared_fields
from stepscope.proto.names import ALL_TYPES, message_named
from stepscope.readers.detection import possible_types, undeclared_names
from stepscope.readers.messages import read_message
from stepscope.readers.refusals import refuse_if_foreign
from stepscope.readers.source import PathLike, Source, open_source

_NAMES_SHOWN = 6
_EVENT_FILE_VERSION = b"brain.Event:"


@dataclass(frozen=True)
class Conversion:
    content: bytes
    warning: str | None = None


def convert_file(path: PathLike, encoding: Encoding, type_name: str | None = None) -> Conversion:
    message_type = None if type_name is None else message_named(type_name)
    try:
        with open_source(path) as source:
            refuse_if_foreign(source)
            return _convert(source, message_type or _only_possible_type(source), encoding)
    except EmptyInputError as error:
        # A message with no field set takes no bytes, but a cut-off gzip is not one.
        if message_type is None or "cut off" in error.problem:
            raise
        return Conversion(encode(message_type(), encoding))


def _convert(source: Source, message_type: type[Message], encoding: Encoding) -> Conversion:
    parsed = read_message(source, message_type)
    dropped = (
        f"{source.name}: dropped fields that stepscope's {message_type.DESCRIPTOR.name} "
        "does not declare"
    )
    warning = None
    try:
        if parsed.skipped_fields:
            names = undeclared_names(source, message_type, parsed.encoding)
            warning = f"{dropped} ({_listed(names)})" if names else dropped
        elif encoding != "binary" and has_undeclared_fields(parsed.message):
            warning = f"{dropped}; only --to binary keeps them"
        return Conversion(encode(parsed.message, encoding), warning)
    except (EncodeError, RecursionError) as error:
        problem = f"is nested more than {MAX_NESTING} deep, or too large to encode"
        raise LimitError(source.name, problem) from error


def _only_possible_type(source: Source) -> type[Message]:
    names = possible_types(source)
    if len(names) == 1:
        return ALL_TYPES[names[0]]
    if _EVENT_FILE_VERSION in source.head[:64]:
        problem = "is an event file, which holds many messages; try `stepscope report`"
        raise UnrecognisedInputError(source.name, problem)
    doubt = f"could be any of {_listed(names)}" if names else "does not show which message it is"
    raise UnrecognisedInputError(source.name, f"{doubt}; name the message with --type")


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
