"""The records of a memory log as events, with what the log leaves out filled in or declared."""

import numpy as np
import polars as pl

from stepscope.capture.data import CaptureData
from stepscope.capture.table import Text
from stepscope.capture.tables.memory import MEMORY_EVENTS, MEMORY_RECORDINGS, EventKind
from stepscope.readers.memory.log_coverage import LOWEST_SPECIAL_STEP, MIXED, coverage_of

_BFC_GRANULE = 256
_MOST_RUNS_A_LOG = 64
_KEY = ["process", "allocator"]
_ALLOCATES = pl.col("kind") == "allocate"


def events_of_log(records: pl.DataFrame, source: str, damaged: bool) -> CaptureData:
    records, mixed = _with_processes(records, source)
    records = _with_chunks_of_raw_buffers(records)
    compiling = set(records.filter(pl.col("allocator") == "xla_compilation")["process"])
    recordings, inferred = [], []
    for process, allocator in _allocators(records):
        own = records.lazy().filter(pl.col("process") == process, pl.col("allocator") == allocator)
        older = _first_seen_as_outputs(own)
        found = MIXED if mixed else coverage_of(own, allocator, process in compiling, damaged)
        inferred.append(older)
        recordings.append(
            {"source": source, "process": process, "allocator": allocator, "scope": "run", **found}
        )
    in_a_step = ~pl.col("step_id").is_between(LOWEST_SPECIAL_STEP, 0)
    events = pl.concat([records.with_columns(inferred=False), *inferred], rechunk=False)
    return CaptureData(
        {
            MEMORY_EVENTS: events.with_columns(step_id=pl.when(in_a_step).then("step_id")),
            MEMORY_RECORDINGS: MEMORY_RECORDINGS.of_rows(recordings),
        }
    )


def _allocators(records: pl.DataFrame) -> list[tuple[str, str]]:
    """Those that give ids. The rest are host-side bookkeeping, unless the log has no others."""
    found = (
        records.lazy()
        .drop_nulls("allocator")
        .group_by(_KEY)
        .agg(first=pl.col("position").min(), has_ids=pl.col("buffer").count() > 0)
        .filter(pl.col("has_ids") | ~pl.col("has_ids").any().over("process"))
        .sort("first")
        .collect()
    )
    return found.select(_KEY).rows()


def _with_processes(records: pl.DataFrame, source: str) -> tuple[pl.DataFrame, bool]:
    """Processes are told apart by a job runner's tags, or by ids that start again."""
    tags = records["tag"].unique().drop_nulls()
    process = pl.lit(source, Text)
    if len(tags) > 1:
        names = {tag: f"{source} [{tag}]" for tag in tags}
        process = pl.col("tag").replace_strict(names, default=source, return_dtype=Text)
    records = records.with_columns(process=process).drop("tag")
    restarts = _restarts(records)
    if restarts is None or not restarts:
        return records, restarts is None
    run = pl.lit(pl.Series(restarts)).search_sorted(pl.col("position"), side="right") + 1
    return records.with_columns(process=pl.format("{} run {}", "process", run).cast(Text)), False


def _restarts(records: pl.DataFrame) -> list[int] | None:
    """The lines at which a new process begins; None if several write at once."""
    allocations = records.lazy().filter(_ALLOCATES, pl.col("buffer").is_not_null())
    key = [*_KEY, "buffer"]
    rising = allocations.select((pl.col("buffer").diff() > 0).all()).collect().item()
    if rising:
        return []
    repeats = (
        allocations.select(*key, "position", "address")
        .sort(*(pl.col(name).to_physical() for name in key), "position")
        .with_columns(earlier=pl.col("position").shift())
        .filter(
            *(pl.col(name) == pl.col(name).shift() for name in key),
            # Some releases log one allocation twice, under two names, on neighbouring lines.
            (pl.col("address") != pl.col("address").shift())
            | (pl.col("position") - pl.col("earlier") > 2),
        )
        .sort("position")
        .collect()
    )
    positions, earlier = repeats["position"].to_numpy(), repeats["earlier"].to_numpy()
    restarts: list[int] = []
    while len(clashes := np.flatnonzero(earlier >= (restarts[-1] if restarts else 0))):
        start = int(positions[clashes[0]])
        # A process that goes on counting from the old ids after this line is still running.
        if len(restarts) == _MOST_RUNS_A_LOG or _continues_past(allocations, start):
            return None
        restarts.append(start)
    return restarts


def _continues_past(allocations: pl.LazyFrame, start: int) -> bool:
    """Whether the ids after `start` fall back by much, as two interleaved counters do."""
    after = allocations.filter(pl.col("position") >= start).head(64)
    repeated = pl.struct(*_KEY, "buffer").is_duplicated().any()
    falls = (pl.col("buffer").diff().over(_KEY) < -8).sum()
    found = after.select(repeated=repeated, falls=falls).collect()
    return bool(
        found["falls"].item() > 2 or (found["repeated"].item() and not found["falls"].item())
    )


def _with_chunks_of_raw_buffers(records: pl.DataFrame) -> pl.DataFrame:
    """A raw allocation logs only its request, and old allocators log no chunk size at all.

    BFC rounds a request up, and hands over a whole chunk if that is less than twice as large. A
    neighbour that begins right after the rounded size shows that the chunk was cut to fit.
    """
    names = records["allocator"].unique().drop_nulls()
    is_bfc = pl.col("allocator").is_in([name for name in names if "bfc" in name.lower()])
    raw = pl.col("raw") & _ALLOCATES & is_bfc
    rounded = (pl.col("bytes") + _BFC_GRANULE - 1) // _BFC_GRANULE * _BFC_GRANULE
    records = records.with_columns(
        chunk_bytes=pl.when(raw).then(rounded).otherwise(pl.coalesce("chunk_bytes", "bytes")),
        chunk_rounded=(raw & (rounded > _BFC_GRANULE)).fill_null(False),
    )
    if not records["chunk_rounded"].any():
        return records
    unsure = pl.col("chunk_rounded") & ~pl.col("position").is_in(_cut_to_fit(records).implode())
    return records.with_columns(chunk_rounded=unsure)


def _cut_to_fit(records: pl.DataFrame) -> pl.Series:
    """The lines of raw allocations whose next neighbour was in use at the same time."""
    key = [*_KEY, "buffer"]
    frees = records.lazy().filter(pl.col("kind") == "free").select(*key, freed="position")
    lives = (
        records.lazy()
        .filter(_ALLOCATES)
        .select(*key, "position", "address", "chunk_bytes", "chunk_rounded")
        .join(frees, on=key, how="left")
        .with_columns(pl.col("freed").fill_null(1 << 62))
    )
    neighbours = lives.select(*_KEY, end="address", began="position", gone="freed").sort("began")
    return (
        lives.filter("chunk_rounded")
        .with_columns(end=pl.col("address") + pl.col("chunk_bytes").cast(pl.UInt64, strict=False))
        .sort("freed")
        .join_asof(
            neighbours, left_on="freed", right_on="began", by=[*_KEY, "end"], check_sortedness=False
        )
        .filter(pl.col("gone") > pl.col("position"))
        .select("position")
        .collect()
        .to_series()
    )


def _first_seen_as_outputs(own: pl.LazyFrame) -> pl.DataFrame:
    """Allocations for the buffers that were made unlogged, such as weights created eagerly.

    Ids count up, so such a buffer existed by the time that any higher id was logged.
    """
    logged = own.filter(_ALLOCATES).select("buffer", "position", "time_ns").drop_nulls("buffer")
    later = logged.sort("buffer").select(
        "buffer",
        by=pl.col("position").cum_min(reverse=True),
        by_ns=pl.col("time_ns").cum_min(reverse=True),
    )
    firsts = (
        own.filter(pl.col("kind") == "output")
        .select("buffer", "position")
        .drop_nulls()
        .join(logged, on="buffer", how="anti")
        .group_by("buffer")
        .agg(pl.col("position").min())
        .collect()
    )
    return (
        own.filter(pl.col("position").is_in(firsts["position"].implode()))
        .sort("buffer")
        .join_asof(later, on="buffer", strategy="forward")
        .with_columns(
            kind=pl.lit("allocate", EventKind),
            position=pl.min_horizontal("position", "by"),
            time_ns=pl.min_horizontal("time_ns", "by_ns"),
            step_id=pl.lit(None, pl.Int64),
            inferred=True,
        )
        .drop("by", "by_ns")
        .collect()
    )
