"""A query's rows, and the list of tables."""

import json
from typing import Any

import polars as pl
from rich.cells import cell_len

from stepscope.capture.sql_results import SqlResult, TablesResult, plain_values
from stepscope.units import UNKNOWN, plural
from stepscope.views.terminal.screen import Column, Screen

_SHOW_ALL = "-n 0 shows all"
_READABLE_TEXT = 16
_GAP = 2
_DECIMALS = 3


def show_rows(screen: Screen, result: SqlResult, limit: int) -> None:
    frame = result.frame.head(limit) if limit else result.frame
    left_out = len(result.frame) - len(frame)
    if frame.is_empty():
        screen.paragraph("No rows.", indent=0)
        return
    columns = [
        Column(column.name, "number" if column.dtype.is_numeric() else "name") for column in frame
    ]
    cells = [_cells(column) for column in frame]
    rows = zip(*cells, strict=True)
    if sum(map(_least_width, columns, cells)) <= screen.width:
        screen.table(columns, rows, left_out, _SHOW_ALL)
        return
    # Too wide for a table: a block for each row keeps every value whole.
    for number, row in enumerate(rows, 1):
        screen.heading(f"Row {number}")
        screen.table(
            [Column("", "word"), Column("", "prose")],
            zip(frame.columns, row, strict=True),
        )
    if left_out:
        screen.gap()
        screen.paragraph((f"and {plural(left_out, 'more row')} ({_SHOW_ALL})", "dim"), indent=0)


def show_tables(screen: Screen, result: TablesResult) -> None:
    for table in result.tables:
        if table.rows == 0:
            continue
        screen.heading(table.name, "" if table.rows is None else plural(table.rows, "row"))
        screen.paragraph(table.meaning)
        screen.table(
            [Column("", "word"), Column("", "word"), Column("", "prose")],
            [(column.name, column.type, column.meaning) for column in table.columns],
        )
    if empty := [table.name for table in result.tables if table.rows == 0]:
        screen.heading("Empty in this input")
        screen.paragraph(", ".join(empty))


def _least_width(column: Column, cells: list[str]) -> int:
    width = max(map(cell_len, cells))
    if column.holds == "name":
        width = min(width, _READABLE_TEXT)
    return max(width, cell_len(column.title)) + _GAP


def _cells(column: pl.Series) -> list[str]:
    if column.dtype.is_float() or column.dtype.is_decimal():
        reals = column.cast(pl.Float64)
        decimals = next((n for n in range(_DECIMALS) if reals.round(n).equals(reals)), _DECIMALS)
        return [_real(value, decimals) for value in reals]
    return [_text(value) for value in plain_values(column)]


def _real(value: float | None, decimals: int) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.{decimals}f}" if not value or 0.01 <= abs(value) < 1e19 else f"{value:.3g}"


def _text(value: Any) -> str:
    if value is None:
        return UNKNOWN
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
