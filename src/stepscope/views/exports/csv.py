"""A query's rows as CSV."""

import json
from collections.abc import Iterator

import polars as pl

from stepscope.capture.sql_results import plain_values

_BATCH = 50_000


def csv_blocks(frame: pl.DataFrame) -> Iterator[str]:
    """A header, then the rows. Null is an empty field, the empty string `""`, and a list JSON."""
    if not frame.width:
        return
    for offset in range(0, max(len(frame), 1), _BATCH):
        batch = frame.slice(offset, _BATCH)
        yield batch.with_columns(map(_flat, batch)).write_csv(include_header=offset == 0)


def _flat(column: pl.Series) -> pl.Series:
    if not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Duration):
        return column
    texts = [
        value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value in plain_values(column)
    ]
    return pl.Series(column.name, texts, pl.String)
