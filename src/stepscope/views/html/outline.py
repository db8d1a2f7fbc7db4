"""Any result as plain HTML, from its own keys. It takes on the style of the notebook around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import islice
from typing import Any

from markupsafe import Markup

from stepscope.capture.result import Result
from stepscope.capture.sql_results import SqlResult
from stepscope.units import UNKNOWN, format_bytes, format_ns
from stepscope.views.html.page import remarks
from stepscope.views.html.rendering import render

_MOST_ROWS = 20
_MOST_ITEMS = 5
_LONGEST_TEXT = 500


@dataclass(frozen=True)
class _Listing:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    total: int


def outline(result: Result) -> Markup:
    """Findings, then single values, then a table for each list or mapping, then health."""
    rows = [_rows(result)] if isinstance(result, SqlResult) else []
    return render(
        "outline",
        findings=getattr(result, "findings", ()),
        listings=[*rows, *_listings("", result)],
        remarks=remarks(result.health),
    )


def _listings(title: str, record: Any) -> list[_Listing]:
    """The record's single values, then its parts. Only the outermost lists what is empty."""
    values, parts = [], []
    for key, value in _members(record).items():
        heading = f"{title}: {_title(key).lower()}" if title else _title(key)
        if value is None or key in ("health", "findings") or (title and value in ((), {})):
            continue
        if is_dataclass(value):
            parts += _listings(heading, value)
        elif _is_list(value) and value and is_dataclass(value[0]):
            parts.append(_records(heading, value))
        elif isinstance(value, Mapping) and value:
            pairs = [
                [str(name), _text(key, item)] for name, item in islice(value.items(), _MOST_ROWS)
            ]
            parts.append(_Listing(heading, (), pairs, len(value)))
        else:
            values.append([_title(key), _text(key, value, _MOST_ROWS)])
    return [_Listing(title, (), values, len(values))] * bool(values) + parts


def _members(record: Any) -> dict[str, Any]:
    """Unlike `to_dict`, this leaves long lists as they are."""
    public = (field.name for field in fields(record) if not field.metadata.get("internal"))
    return {name.removesuffix("_"): getattr(record, name) for name in public}


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _rows(result: SqlResult) -> _Listing:
    """A query's columns may hold anything, whatever their names."""
    head = SqlResult(frame=result.frame.head(_MOST_ROWS)).rows
    rows = [["null" if value is None else _cut(str(value)) for value in row] for row in head]
    return _Listing("", result.columns, rows, len(result.frame))


def _records(title: str, records: Sequence[Any]) -> _Listing:
    shown = [_members(record) for record in records[:_MOST_ROWS]]
    keys = list(dict.fromkeys(name for members in shown for name in members))
    keys = [name for name in keys if any(members.get(name) is not None for members in shown)]
    rows = [[_text(name, members.get(name)) for name in keys] for members in shown]
    return _Listing(title, list(map(_title, keys)), rows, len(records))


def _title(key: str) -> str:
    return key.removesuffix("_ns").removesuffix("_bytes").replace("_", " ").capitalize()


def _text(key: str, value: Any, most: int = _MOST_ITEMS) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return _number(key, value)
    if is_dataclass(value):
        # Within a cell, a record goes by its first field, which is its name.
        return _text(*next(iter(_members(value).items())))
    if isinstance(value, Mapping):
        items = [f"{name}: {_text(str(name), item)}" for name, item in islice(value.items(), most)]
    elif _is_list(value):
        items = [_text(key, item) for item in value[:most]]
    else:
        return _cut(str(value))
    more = f" and {len(value) - most:,} more" if len(value) > most else ""
    return _cut(", ".join(items)) + more or "none"


def _number(key: str, value: float) -> str:
    if key.endswith("_ns"):
        return format_ns(value)
    if "bytes" in key.split("_"):
        return format_bytes(value)
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
