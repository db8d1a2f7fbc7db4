"""Any result as plain HTML, from its own keys. It takes on the style of the notebook around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import islice
from typing import Any

from markupsafe import Markup

from stepscope.capture.result import Result
from stepscope.capture.sql_results import SqlResult
from stepscope.findings.finding import Finding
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
    members = {key: value for key, value in _members(result).items() if key != "health"}
    findings: list[Finding] = []
    values: list[tuple[str, str]] = []
    listings = [_rows(result)] if isinstance(result, SqlResult) else []
    for key, value in members.items():
        if _is_list(value) and value and isinstance(value[0], Finding):
            findings += value
        elif _is_list(value) and value and is_dataclass(value[0]):
            listings.append(_records(key, value))
        elif value and (is_dataclass(value) or isinstance(value, Mapping)):
            listings.append(_pairs(key, value))
        elif value is not None:
            values.append((_title(key), _text(key, value, _MOST_ROWS)))
    return render(
        "outline",
        findings=findings,
        values=values,
        listings=listings,
        remarks=remarks(result.health),
    )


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


def _records(key: str, records: Sequence[Any]) -> _Listing:
    shown = [_members(record) for record in records[:_MOST_ROWS]]
    keys = list(dict.fromkeys(name for members in shown for name in members))
    keys = [name for name in keys if any(members.get(name) is not None for members in shown)]
    rows = [[_text(name, members.get(name)) for name in keys] for members in shown]
    return _Listing(_title(key), list(map(_title, keys)), rows, len(records))


def _pairs(key: str, value: Any) -> _Listing:
    if is_dataclass(value):
        known = {name: item for name, item in _members(value).items() if item is not None}
        rows = [[_title(name), _text(name, item)] for name, item in known.items()]
        return _Listing(_title(key), (), rows, len(rows))
    rows = [[str(name), _text(key, item)] for name, item in islice(value.items(), _MOST_ROWS)]
    return _Listing(_title(key), (), rows, len(value))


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
        value = _members(value)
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
