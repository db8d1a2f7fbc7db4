"""Times and sizes that no run can have, and whose sums would overflow."""

import polars as pl

from stepscope.capture.data import CaptureData
from stepscope.capture.health import Health
from stepscope.capture.tables.memory import MEMORY_EVENTS
from stepscope.limits import MAX_BUFFER_BYTES, MAX_CLOCK_NS, MAX_DURATION_NS
from stepscope.units import plural


def with_possible_times(records: pl.DataFrame, source: str) -> tuple[pl.DataFrame, list[Health]]:
    """`records` are a step's, as StepStats has them."""
    bounds = dict.fromkeys(
        ("duration_ns", "setup_ns", "cleanup_ns"), (-MAX_DURATION_NS, MAX_DURATION_NS)
    )
    return _within(records, bounds | {"start_ns": (-MAX_CLOCK_NS, MAX_CLOCK_NS)}, "time", source)


def with_possible_sizes(part: CaptureData, source: str) -> CaptureData:
    if MEMORY_EVENTS not in part:
        return part
    bounds = dict.fromkeys(("bytes", "chunk_bytes"), (0, MAX_BUFFER_BYTES))
    events, health = _within(part[MEMORY_EVENTS], bounds, "size", source)
    return part.with_tables({MEMORY_EVENTS: events}).with_health(health) if health else part


def _within(
    rows: pl.DataFrame, bounds: dict[str, tuple[int, int]], noun: str, source: str
) -> tuple[pl.DataFrame, list[Health]]:
    outside = pl.any_horizontal(
        ~pl.col(name).is_between(*bound) for name, bound in bounds.items()
    ).fill_null(False)
    if not (count := rows.select(outside.sum()).item()):
        return rows, []
    message = f"Passed over {plural(count, 'record')} with an impossible {noun}."
    return rows.filter(~outside), [Health(source, "warning", "impossible_values", message)]
