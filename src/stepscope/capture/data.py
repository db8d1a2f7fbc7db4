"""The one central model, which readers fill and analyses read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from stepscope.capture.health import Health
from stepscope.capture.table import Table
from stepscope.proto import GraphDef


@dataclass(frozen=True)
class CaptureData:
    """What one file, or all the files of a run, tell.

    `graphs` are the executed partition graphs. `ranks` says how good a source this is for each
    topic that another source could cover too; the lowest rank is used.
    """

    tables: Mapping[Table, pl.DataFrame] = field(default_factory=dict)
    health: tuple[Health, ...] = ()
    graphs: tuple[GraphDef, ...] = ()
    ranks: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        filled = {table: table.conform(rows) for table, rows in self.tables.items() if len(rows)}
        object.__setattr__(self, "tables", filled)

    def __getitem__(self, table: Table) -> pl.DataFrame:
        """The table's rows; none if the input has none."""
        return self.tables[table] if table in self.tables else table.schema.to_frame()

    def __contains__(self, table: Table) -> bool:
        return table in self.tables

    def with_tables(self, tables: Mapping[Table, pl.DataFrame]) -> "CaptureData":
        return replace(self, tables={**self.tables, **tables})

    def with_health(self, health: Iterable[Health]) -> "CaptureData":
        return replace(self, health=(*self.health, *health))


def concatenate(parts: Iterable[CaptureData]) -> CaptureData:
    """All the rows of all the parts, as they are."""
    parts = list(parts)
    tables = dict.fromkeys(table for part in parts for table in part.tables)
    return CaptureData(
        {table: pl.concat(part[table] for part in parts if table in part) for table in tables},
        tuple(entry for part in parts for entry in part.health),
        tuple(graph for part in parts for graph in part.graphs),
        {topic: rank for part in parts for topic, rank in part.ranks.items()},
    )
