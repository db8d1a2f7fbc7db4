"""A capture written out for other tools."""

import gzip
import os
from contextlib import ExitStack

import polars as pl

from stepscope.atomic import atomic_file
from stepscope.capture.data import CaptureData
from stepscope.capture.health import worst_first
from stepscope.capture.plain_tables import listed_tables
from stepscope.capture.tables.run import SOURCES
from stepscope.capture.tables.timing import OPS, STEPS
from stepscope.errors import OutputError, UsageError
from stepscope.memory.analysis import analyse_memory
from stepscope.timing.dependencies import dependencies
from stepscope.views.exports.counters import counters_of
from stepscope.views.exports.parquet import write_parquet
from stepscope.views.exports.perfetto import Trace, forward_arrows, trace_blocks
from stepscope.views.exports.result import ExportResult
from stepscope.views.exports.slices import slices_of, with_threads

_QUICK_GZIP = 3


def export_parquet(capture: CaptureData, folder: str) -> ExportResult:
    write_parquet(capture, folder)
    counts = {table.name: len(capture[table]) for table in listed_tables()}
    return ExportResult(format="parquet", output=folder, counts=counts, health=capture.health)


def export_perfetto(capture: CaptureData, path: str, step: int | None = None) -> ExportResult:
    """The whole capture or one step, gzipped if `path` ends in .gz."""
    _refuse_input(capture, path)
    steps = capture[STEPS]
    if step is not None and not 0 <= step < len(steps):
        known = f"they run from 0 to {len(steps) - 1}" if len(steps) else "the input has none"
        raise UsageError(f"there is no step {step}; {known}")
    followed, memory = dependencies(capture, step), analyse_memory(capture)
    slices, threads = with_threads(slices_of(capture, followed, step))
    arrows = forward_arrows(followed.arrows, capture[OPS])
    counters, remarks = counters_of(
        memory.allocators, _extent(steps), None if step is None else _extent(steps[step])
    )
    if slices.is_empty() and counters.is_empty():
        raise UsageError(
            "the input has no steps, ops or timed memory events to put on a timeline; "
            "`--to parquet` exports what it does have"
        )
    with ExitStack() as stack:
        write = (file := stack.enter_context(atomic_file(path))).write
        if path.endswith(".gz"):
            write = stack.enter_context(gzip.GzipFile("", "wb", _QUICK_GZIP, file, mtime=0)).write
        for block in trace_blocks(Trace(slices, threads, arrows, counters)):
            write(block)
    counts = {
        "slices": len(slices),
        "arrows": len(arrows),
        "counters": counters["name"].n_unique(),
    }
    health = worst_first((*capture.health, *memory.health, *followed.health, *remarks))
    return ExportResult(format="perfetto", output=path, counts=counts, health=health)


def _extent(steps: pl.DataFrame) -> tuple[int, int] | None:
    end = pl.col("start_ns") + pl.col("duration_ns")
    first, last = steps.select(first=pl.min("start_ns"), last=end.max()).row(0)
    return None if first is None else (first, last)


def _refuse_input(capture: CaptureData, path: str) -> None:
    for source in capture[SOURCES]["source"]:
        if os.path.isfile(source) and os.path.isfile(path) and os.path.samefile(source, path):
            raise OutputError(f"{path} is one of the inputs; give the export another name")
