"""`__LOG_MEMORY__` lines to columns.

Regular expressions are what costs time, and a log repeats itself at every step. So each line is cut
at fixed words into the allocation id and three pieces that recur, and each distinct piece is
parsed once.
"""

from collections.abc import Callable

import polars as pl

from stepscope.capture.table import Text
from stepscope.capture.tables.memory import EventKind
from stepscope.proto import DataType
from stepscope.proto.dtypes import base_dtype, dtype_name
from stepscope.readers.log.block import MEMORY_MARK

_KINDS = {
    "Step": "step",
    "TensorAllocation": "allocate",
    "TensorOutput": "output",
    "TensorDeallocation": "free",
    "RawAllocation": "allocate",
    "RawDeallocation": "free",
}
_DTYPES = {name: dtype_name(base_dtype(number)) for name, number in DataType.items()}
_QUOTED = r'(?:[^"\\]|\\.)*'
# What job runners write before the lines of each of several processes.
_PROCESS_TAG = (
    r"(\bpid=\d+(?:, ip=[\d.]+)?|\[(?:rank|worker|chief|ps|default)[-_ :]?\d+\]|\[pod/[^\]]+\]"
    r"|^\[\d+(?:,\d+)?\]<|^[\w.-]+ *\| )"
)
_PIECE = pl.col("piece")


def parse_lines(lines: pl.DataFrame) -> pl.DataFrame:
    """A row for each `line` and `text`. `whole` is false where the record is cut or damaged."""
    pieces = (
        lines.lazy()
        .select("line", _cut("text", MEMORY_MARK, "prefix", "record"))
        .with_columns(_cut("record", "allocation_id:", "front", "back"))
        .select(
            "line",
            "prefix",
            _cut("front", '"', "opening", "subject"),
            _cut(pl.col("back").str.strip_chars_start(), " ", "id", "closing"),
        )
        .collect()
    )
    opening = _per_distinct(pieces["opening"], _parse_opening)
    subject = _per_distinct(pieces["subject"], _parse_subject)
    closing = _per_distinct(pieces["closing"], _parse_closing)
    kind = opening["kind"]
    depth = opening["depth"] + subject["depth"].fill_null(0) + closing["depth"].fill_null(0)
    deferred = closing["deferred"].fill_null(False) | subject["deferred"].fill_null(False)
    return pl.select(
        tag=_process_tags(pieces["prefix"]),
        allocator=pl.coalesce(closing["allocator"], subject["allocator"]),
        position=pieces["line"],
        time_ns=_times(pieces["prefix"]),
        kind=pl.when(deferred).then(pl.lit("deferred_free", EventKind)).otherwise(kind),
        buffer=pieces["id"].cast(pl.Int64, strict=False),
        op=pl.when(opening["names_op"]).then(subject["op"]),
        step_id=opening["step_id"],
        shape=subject["shape"],
        dtype=subject["dtype"],
        bytes=subject["bytes"],
        chunk_bytes=subject["chunk_bytes"],
        address=pl.coalesce(closing["address"], subject["address"]),
        raw=opening["raw"],
        # TensorFlow itself cuts a step's long list of fetches short.
        whole=((depth <= 0) & opening["opened"] | (kind == "step") & opening["names_op"])
        & kind.is_not_null(),
    ).with_columns(
        # Without an id or an op, the first quoted text is the allocator's name.
        pl.col("allocator").fill_null(pl.when(opening["names_allocator"]).then(subject["op"])),
        pl.col("whole").fill_null(False),
    )


def _cut(text: str | pl.Expr, at: str, before: str, after: str) -> pl.Expr:
    text = pl.col(text) if isinstance(text, str) else text
    return text.str.splitn(at, 2).struct.rename_fields([before, after]).struct.unnest()


def _per_distinct(pieces: pl.Series, parse: Callable[[], dict[str, pl.Expr]]) -> pl.DataFrame:
    every = pieces.to_frame("piece").lazy()
    parsed = every.unique().with_columns(**parse())
    return every.join(parsed, on="piece", how="left", maintain_order="left").drop("piece").collect()


def _parse_opening() -> dict[str, pl.Expr]:
    message = _PIECE.str.extract(r"^\s*MemoryLog(\w+)")
    return {
        "kind": message.replace_strict(_KINDS, default=None, return_dtype=EventKind),
        "raw": message.str.starts_with("Raw"),
        "step_id": _number("step_id"),
        "names_op": _PIECE.str.contains(r"(?:kernel_name|operation|handle):\s*$"),
        "names_allocator": _PIECE.str.contains(r"allocator_name:\s*$"),
        "opened": _PIECE.str.contains("{", literal=True),
        "depth": _depth(_PIECE),
    }


def _parse_subject() -> dict[str, pl.Expr]:
    sizes = _PIECE.str.extract_all(r"size:\s*\d+").list.join(",").str.replace_all(r"size:\s*", "")
    dtype = _PIECE.str.extract(r"dtype:\s*(\w+)")
    return _parse_closing() | {
        # A step's handle ends in a counter, which would make each one a new string.
        "op": _PIECE.str.extract(f"^({_QUOTED})").str.replace(r";\d+$", "").cast(Text),
        "shape": pl.when(_PIECE.str.contains(r"shape\s*\{"))
        .then("[" + _with_empty_dimensions(sizes) + "]")
        .cast(Text),
        "dtype": dtype.replace_strict(_DTYPES, default=None, return_dtype=pl.String).cast(Text),
        "bytes": _number("(?:requested|num)_bytes"),
        "chunk_bytes": _number("allocated_bytes"),
        "depth": _depth(_PIECE.str.replace(f'^{_QUOTED}"?', "")),
    }


def _with_empty_dimensions(sizes: pl.Expr) -> pl.Expr:
    """A size of zero is left out of its `dim`. Such a tensor is empty, which `[0]` says too."""
    return pl.when(_PIECE.str.contains(r"dim\s*\{\s*\}")).then(pl.lit("0")).otherwise(sizes)


def _parse_closing() -> dict[str, pl.Expr]:
    return {
        "allocator": _PIECE.str.extract(r'allocator_name:\s*"([^"]+)"').cast(Text),
        "address": _PIECE.str.extract(r"ptr:\s*(\d+)").cast(pl.UInt64, strict=False),
        "deferred": _PIECE.str.contains(r"deferred:\s*true"),
        "depth": _depth(_PIECE),
    }


def _number(field: str) -> pl.Expr:
    return _PIECE.str.extract(rf"{field}:\s*(-?\d+)").cast(pl.Int64, strict=False)


def _depth(text: pl.Expr) -> pl.Expr:
    opened = text.str.count_matches("{", literal=True).cast(pl.Int32)
    return opened - text.str.count_matches("}", literal=True).cast(pl.Int32)


def _process_tags(prefixes: pl.Series) -> pl.Series:
    if not prefixes.str.contains(r"[\[(|]").any():
        return pl.repeat(None, len(prefixes), dtype=Text, eager=True)
    return prefixes.str.extract(_PROCESS_TAG).str.strip_chars("[]<| ").cast(Text)


def _times(prefixes: pl.Series) -> pl.Series:
    """Nanoseconds, from whichever clock the lines carry. Only their differences are used."""
    if prefixes.str.starts_with("I0000 00:00:").all():
        micros = prefixes.str.slice(12, 17).str.replace(".", "", literal=True)
        return micros.cast(pl.Int64, strict=False) * 1000
    seconds = prefixes.str.extract(r"00:00:(\d{10}\.\d{6})").str.replace(".", "", literal=True)
    times = seconds.cast(pl.Int64, strict=False) * 1000
    for pattern, year, layout in [
        (r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?): ", "", "%Y-%m-%d %H:%M:%S%.f"),
        (r"I(\d{4} \d\d:\d\d:\d\d\.\d+)", "2000", "%Y%m%d %H:%M:%S%.f"),
    ]:
        if times.has_nulls():
            stamps = year + prefixes.str.extract(pattern)
            parsed = stamps.str.to_datetime(layout, time_unit="ns", strict=False)
            times = times.fill_null(parsed.cast(pl.Int64))
    return times
