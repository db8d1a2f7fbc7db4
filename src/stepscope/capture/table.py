"""The declaration of a table: its columns, their types and their meaning."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from polars.datatypes import DataTypeClass

Text = pl.Categorical()
"""For strings that repeat, such as op names: four bytes a row."""


@dataclass(frozen=True, eq=False)
class Table:
    """`topic` groups the tables that one source supplies together; see `merge`."""

    name: str
    topic: str
    meaning: str
    columns: Mapping[str, tuple[pl.DataType | DataTypeClass, str]]

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: dtype for name, (dtype, _) in self.columns.items()})

    def conform(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` with exactly this table's columns. Those it lacks are unknown, so null."""
        return frame.with_columns(
            pl.col(name).cast(dtype)
            if name in frame
            else pl.repeat(None, pl.len(), dtype=dtype).alias(name)
            for name, dtype in self.schema.items()
        ).select(self.schema.names())

    def of_rows(self, rows: list[dict[str, Any]]) -> pl.DataFrame:
        return pl.DataFrame(rows, schema=self.schema)


def matches(column: pl.Series, pattern: str) -> pl.Series:
    """Which rows of a column of repeating strings match, testing each string once."""
    distinct = column.unique()
    hits = distinct.filter(distinct.cast(pl.String).str.contains(pattern))
    return column.is_in(hits.implode()).fill_null(False)
