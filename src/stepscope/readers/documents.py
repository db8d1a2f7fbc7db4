"""The JSON value or text proto inside a file, without what was saved above and below it."""

import json
import re
from collections.abc import Collection
from typing import Any

from stepscope.errors import LimitError, MalformedInputError
from stepscope.readers.prefixes import strip_prefixes
from stepscope.readers.source import Source
from stepscope.readers.text import head_text, whole_text

_JSON_START = re.compile(r'^[ \t]*(?=\{\s*["}]|\[\s*\{|"\{)', re.MULTILINE)
_FIELD = re.compile(r"""^[ \t]*([a-z_][a-z0-9_]*)[ \t]*(?::?[ \t]*[{<]|:[ \t]*\S)""", re.MULTILINE)
_FIELD_END = r"""[ \t]*(?:#.*)?$"""


def json_head(source: Source) -> str | None:
    """The start of the file's JSON, if it has any, with the quoting of a JSON string undone."""
    head = head_text(source)
    text = _from_json_start(head) or _from_json_start(strip_prefixes(head))
    if text and text.startswith('"'):
        return text[1:].replace('\\"', '"').replace("\\n", "\n")
    return text


def read_json(source: Source) -> Any:
    """The file's JSON value. One that was saved as a JSON string is parsed a second time."""
    text = whole_text(source)
    start = _JSON_START.search(text, 0, len(source.head))
    if not start:
        text = strip_prefixes(text)
        start = _JSON_START.search(text)
    try:
        value = json.JSONDecoder().raw_decode(text, start.end() if start else 0)[0]
        return json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        problem = "is cut off" if cut else f"is broken at line {error.lineno} ({error.msg})"
        raise MalformedInputError(source.name, f"the JSON {problem}") from error
    except (RecursionError, ValueError) as error:
        raise LimitError(
            source.name, "the JSON is nested too deeply or has an absurd number"
        ) from error


def text_proto_within(text: str, fields: Collection[str]) -> str | None:
    """From the first line that opens one of `fields` to the last that closes one.

    Earlier lines are left blank, so that errors still give the file's line numbers.
    """
    text = strip_prefixes(text)
    first = next((match for match in _FIELD.finditer(text) if match[1] in fields), None)
    if not first:
        return None
    closing = re.compile(
        rf"^[ \t]*(?:[}}>]+|(?:{'|'.join(fields)})[ \t]*[:{{<].*?){_FIELD_END}|^.*[}}>]$",
        re.MULTILINE,
    )
    end = max((match.end() for match in closing.finditer(text, first.start())), default=len(text))
    return "\n" * text.count("\n", 0, first.start()) + text[first.start() : end]


def _from_json_start(text: str) -> str | None:
    start = _JSON_START.search(text)
    return text[start.end() :] if start else None
