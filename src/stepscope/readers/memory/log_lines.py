"""`__LOG_MEMORY__` lines to columns.

Regular expressions are what costs time, and a log repeats itself at every step. So each line is cut
at fixed words into the allocation id and three pieces that recur, and each distinct piece is
parsed once.
"""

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
_MOST_REMEMBERED = 100_000
_PIECE = pl.col("piece")


class LineParser:
    """Remembers the pieces that it has parsed, so one parser should serve a whole log."""

    def __init__(self) -> None:
        self._openings = _Pieces(_parse_opening())
        self._subjects = _Pieces(_parse_subject())
        self._closings = _Pieces(_parse_closing())

    def parse(self, lines: pl.DataFrame) -> pl.DataFrame:
        """A row for each `line` and `text`. `whole` is false for a cut or damaged record."""
        prefix, record = _cut(lines["text"], MEMORY_MARK)
        front, back = _cut(record, "allocation_id:")
        opening_text, subject_text = _cut(front, '"')
        buffer, closing_text = _cut(back.str.strip_chars_start(" "), " ")
        opening = self._openings.parse(opening_text)
        subject = self._subjects.parse(subject_text)
        closing = self._closings.parse(closing_text)
        depth = opening["depth"] + subject["depth"].fill_null(0) + closing["depth"].fill_null(0)
        deferred = closing["deferred"].fill_null(False) | subject["deferred"].fill_null(False)
        kind, quoted = opening["kind"], subject["op"]
        # Without an id or an op, the first quoted text is the allocator's name.
        first_quoted = pl.when(opening["names_allocator"]).then(quoted)
        return pl.select(
            tag=_process_tags(prefix),
            allocator=pl.coalesce(closing["allocator"], subject["allocator"], first_quoted),
            position=lines["line"],
            time_ns=_times(prefix),
            kind=pl.when(deferred).then(pl.lit("deferred_free", EventKind)).otherwise(kind),
            buffer=buffer.cast(pl.Int64, strict=False),
            op=pl.when(opening["names_op"]).then(quoted),
            step_id=opening["step_id"],
            shape=subject["shape"],
            dtype=subject["dtype"],
            bytes=subject["bytes"],
            chunk_bytes=subject["chunk_bytes"],
            address=closing["address"].fill_null(subject["address"]),
            raw=opening["raw"],
            whole=((depth <= 0) & opening["opened"] | opening["may_be_cut"]).fill_null(False),
        )


class _Pieces:
    """Parses each distinct text once. A text's category code is its row among those parsed."""

    def __init__(self, columns: dict[str, pl.Expr]) -> None:
        self._columns = columns
        self._forget()

    def _forget(self) -> None:
        none = pl.Series("piece", [], pl.Categorical(pl.Categories.random()))
        self._parsed = self._parse_new(none)
        self._seen = none

    def parse(self, texts: pl.Series) -> pl.DataFrame:
        if len(self._parsed) > _MOST_REMEMBERED:
            self._forget()
        # Polars keeps the categories only while a series uses them.
        self._seen = texts.cast(self._seen.dtype)
        codes = self._seen.to_physical()
        new = self._seen.filter(codes >= len(self._parsed)).unique()
        if len(new):
            in_order = new.gather(new.to_physical().arg_sort())
            self._parsed = pl.concat([self._parsed, self._parse_new(in_order)], rechunk=True)
        return self._parsed.select(pl.all().gather(codes))

    def _parse_new(self, texts: pl.Series) -> pl.DataFrame:
        return texts.cast(pl.String).to_frame("piece").select(**self._columns)


def _cut(texts: pl.Series, at: str) -> tuple[pl.Series, pl.Series]:
    """What is before and after the first `at`; the whole text and null where there is none."""
    offset = texts.str.find(at, literal=True)
    encoded = texts.cast(pl.Binary)
    before = encoded.bin.head(offset.fill_null(texts.str.len_bytes()))
    return before.cast(pl.String), encoded.bin.slice(offset + len(at)).cast(pl.String)


def _parse_opening() -> dict[str, pl.Expr]:
    message = _PIECE.str.extract(r"^\s*MemoryLog(\w+)")
    return {
        "kind": message.replace_strict(_KINDS, default=None, return_dtype=EventKind),
        "raw": message.str.starts_with("Raw"),
        "step_id": _number("step_id"),
        "names_op": _PIECE.str.contains(r"(?:kernel_name|operation|handle):\s*$"),
        "names_allocator": _PIECE.str.contains(r"allocator_name:\s*$"),
        "opened": _PIECE.str.contains("{", literal=True) & message.is_in(list(_KINDS)),
        # TensorFlow itself cuts a step's long list of fetches short.
        "may_be_cut": _PIECE.str.contains(r"^\s*MemoryLogStep .*handle:\s*$"),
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
