"""From the text of a log to its reports of failure and its harmless warnings."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeAlias

from stepscope.errors import UsageError
from stepscope.proto.dtypes import dtype_name, item_bytes, parse_dtype
from stepscope.readers.memory.oom_forms import any_form, form
from stepscope.readers.memory.oom_report import Chunk, Listed, Precision, Report, parse_size

Found: TypeAlias = re.Match[str]

# A dump's parts come in this order, so a step back means that the next dump has begun.
_HEADER, _NAMED, _BINS, _BIN_FOR, _CHUNKS, _BY_SIZE, _POOL, _STATS = range(8)
_SMALLEST_BIN = "256"
_LINES_TO_NODE = 8
_XLA_TYPES = {"f": "float", "bf": "bfloat", "s": "int", "u": "uint", "c": "complex"}


class Parser:
    """Each form of `oom_forms` has a method of its name here."""

    def __init__(self) -> None:
        self.reports: list[Report] = []
        self.warnings: list[dict[str, Any]] = []
        self._line = 0
        self._dump: Report | None = None
        self._unfinished: list[Report] = []
        self._error: Report | None = None
        self._node_ahead: str | None = None
        self._in_usage_report = False
        self._refusals = {"driver_refusal": 0, "host_refusal": 0}
        self._program_bytes: str | None = None

    def parse(self, numbers: Sequence[int], lines: Sequence[str]) -> None:
        text = "\n".join(lines) + "\n"
        ends = list(accumulate(len(line) + 1 for line in lines))
        for found in any_form().finditer(text):
            name = str(found.lastgroup)
            self._line = numbers[bisect_right(ends, found.start())]
            getattr(self, f"_{name}")(form(name).match(text, found.start()))

    def _begin(self, allocator: str | None, raised: bool = False) -> Report:
        on_host = "host" in (allocator or "")
        report = Report(
            self._line,
            allocator or None,
            raised=raised,
            from_allocator=not raised,
            driver_refusals=self._refusals["host_refusal" if on_host else "driver_refusal"],
        )
        if self._program_bytes:
            report.note_text("program_bytes", self._program_bytes)
        self._program_bytes = None
        self._in_usage_report = False
        self.reports.append(report)
        return report

    def _begin_dump(self, allocator: str | None) -> Report:
        """Allocators can dump at the same time, but each only once at a time."""
        self._unfinished = [
            dump
            for dump in self._unfinished
            if allocator and dump.allocator not in (None, allocator) and dump.stage < _STATS
        ]
        self._dump = self._begin(allocator)
        self._unfinished.append(self._dump)
        return self._dump

    def _dump_at(self, stage: int, repeats: bool = True) -> Report:
        """The oldest dump that a part can belong to; a new one if its header was cut out."""
        latest = stage if repeats else stage - 1
        dump = next((dump for dump in self._unfinished if dump.stage <= latest), None)
        if dump is None:
            mixed = len(self._unfinished) > 1 and self._unfinished[-1].stage < _STATS
            dump = self._unfinished[-1] if mixed else self._begin_dump(None)
        dump.stage = max(dump.stage, stage)
        self._dump = dump
        return dump

    def _header(self, found: Found) -> None:
        if found["harmless"]:
            self._warn("optional_request", found["size"], found["allocator"])
            return
        dump = self._begin_dump(found["allocator"])
        dump.op = found["op"]
        dump.note_text("requested_bytes", found["size"])
        if found["rounded"]:
            dump.note("requested_bytes", int(found["rounded"]), Precision.GRANULE)

    def _async_header(self, found: Found) -> None:
        self._refusals["driver_refusal"] += 1
        self._begin_dump(found["allocator"]).note_text("requested_bytes", found["size"])

    def _dump_for(self, found: Found) -> None:
        name = found["allocator"]
        waiting = (dump for dump in self._unfinished if dump.stage == _HEADER)
        dump = next((dump for dump in waiting if dump.allocator == name), None)
        (dump or self._begin_dump(name)).stage = _NAMED

    def _bin(self, found: Found) -> None:
        self._dump_at(_BINS, repeats=found["size"] != _SMALLEST_BIN)

    def _bin_for(self, found: Found) -> None:
        size = parse_size(found["size"]).value
        self._dump_at(_BIN_FOR, repeats=False).note("requested_bytes", size, Precision.ROUNDED)

    def _free_in_bin(self, found: Found) -> None:
        """The request's own bin lists its free chunks by rising size; no larger one exists."""
        if found["in_use"] == "0" and self._dump and self._dump.stage == _BIN_FOR:
            self._dump.figures["largest_free_bytes"] = parse_size(found["size"])

    def _region(self, found: Found) -> None:
        self._dump_at(_CHUNKS).regions.append(int(found["size"]))

    def _chunk(self, found: Found) -> None:
        address, size = int(found["address"], 16), parse_size(found["size"]).value
        in_use = found["state"] != "Free"
        op = found["op"] if in_use and found["op"] != "UNKNOWN" else None
        self._dump_at(_CHUNKS).chunks.append(Chunk(address, size, in_use, op=op))

    def _by_size(self, found: Found) -> None:
        count = int(found["count"])
        self._dump_at(_BY_SIZE).by_size.append(Listed(count * int(found["size"]), count))

    def _sum(self, found: Found) -> None:
        self._dump_at(_BY_SIZE).note_text("in_use_bytes", found["size"])

    def _pool(self, found: Found) -> None:
        _note(self._dump_at(_POOL), pool_bytes=found["pool"], limit_bytes=found["limit"])

    def _summary(self, found: Found) -> None:
        self._pool(found)
        _note(
            self._dump_at(_POOL),
            largest_free_bytes=found["free"],
            unreserved_bytes=found["unreserved"],
        )

    def _stats(self, found: Found) -> None:
        _note(
            self._dump_at(_STATS, repeats=False),
            limit_bytes=found["limit"],
            in_use_bytes=found["in_use"],
            peak_bytes=found["peak"],
        )

    def _largest_free(self, found: Found) -> None:
        # Most releases print 0 here whatever is free.
        if self._dump and parse_size(found["size"]).value:
            self._dump.note_text("largest_free_bytes", found["size"])

    def _map(self, found: Found) -> None:
        """The picture of the pool ends a dump, or follows its header where the rest is hidden."""
        for stage in (_STATS, _HEADER):
            if ended := [dump for dump in self._unfinished if dump.stage == stage]:
                self._unfinished = [dump for dump in self._unfinished if dump is not ended[0]]
                return

    def _trailer(self, found: Found) -> None:
        dump = self._dump
        if dump is None or dump.allocator:
            dump = self._begin(None)
        dump.note_text("requested_bytes", found["size"])
        self._dump, self._unfinished = None, []

    def _raise(self, allocator: str | None = None, **sizes: str | None) -> Report:
        self._error = self._begin(allocator, raised=True)
        self._unfinished = [dump for dump in self._unfinished if dump.stage > _HEADER][-1:]
        self._error.op, self._node_ahead = self._node_ahead, None
        _note(self._error, **sizes)
        return self._error

    def _tensor(self, found: Found) -> None:
        error = self._raise(found["allocator"])
        if found["shape"]:
            _describe(error, found["shape"], found["dtype"])

    def _copy(self, found: Found) -> None:
        error = self._raise()
        if found["op"]:
            error.op, error.purpose = found["op"], "copy"

    def _unsized(self, found: Found) -> None:
        self._raise()

    def _xla(self, found: Found) -> None:
        self._raise(found["allocator"], requested_bytes=found["size"])

    def _xla_request(self, found: Found) -> None:
        self._raise(requested_bytes=found["size"])

    def _tpu_program(self, found: Found) -> None:
        sizes = {"requested_bytes": found["size"], "limit_bytes": found["limit"]}
        self._raise(found["allocator"], **sizes).purpose = "program"

    def _tpu_buffer(self, found: Found) -> None:
        self._raise(
            "hbm",
            requested_bytes=found["size"],
            free_bytes=found["free"],
            largest_free_bytes=found["largest"],
        )

    def _error_to_name(self) -> Report | None:
        """The error just read, once only: any further node that it mentions is a bystander."""
        error = self._error
        if error is None or error.named or self._line - (error.line or 0) > _LINES_TO_NODE:
            return None
        error.named = True
        return error

    def _node(self, found: Found) -> None:
        if error := self._error_to_name():
            error.op = found["op"]
            if found["type"] == "Const":
                error.purpose = "copy"
            if found["shape"] and error.shape is None:
                _describe(error, found["shape"], found["dtype"])

    def _eager_op(self, found: Found) -> None:
        if not found["op"].startswith("__") and (error := self._error_to_name()):
            error.op = error.op or found["op"]

    def _detected_at(self, found: Found) -> None:
        self._node_ahead = found["op"]

    def _usage(self, found: Found) -> None:
        error = self._error
        self._in_usage_report = bool(error and error.allocator in (None, found["allocator"]))

    def _usage_row(self, found: Found) -> None:
        if self._error and self._in_usage_report:
            self._error.listed.append(Listed(parse_size(found["size"]).value, op=found["op"]))

    def _program_total(self, found: Found) -> None:
        if self._error:
            self._error.note_text("program_bytes", found["size"])

    def _buffer(self, found: Found) -> None:
        if self._error:
            self._error.listed.append(Listed(parse_size(found["size"]).value))

    def _buffer_op(self, found: Found) -> None:
        if self._error and self._error.listed:
            buffer = self._error.listed[-1]
            buffer.op = buffer.op or found["op"].strip() or None

    _buffer_label = _buffer_op

    def _buffer_shape(self, found: Found) -> None:
        if not self._error or not self._error.listed or self._error.listed[-1].shape:
            return
        buffer = self._error.listed[-1]
        buffer.op = buffer.op or ("parameter" if found["parameter"] else None)
        buffer.shape, buffer.dtype = found["shape"], _xla_dtype(found["dtype"])
        exact = Report(None)
        _describe(exact, found["shape"], buffer.dtype)
        # A TPU pads its buffers, so the shape gives the size only where the two are close.
        size = exact.value("requested_bytes") or 0
        if abs(size - buffer.size) <= buffer.size // 100:
            buffer.size = size

    def _warn(self, kind: str, size: str | None, allocator: str | None = None) -> None:
        size_bytes = parse_size(size).value if size else None
        self.warnings.append(
            {"line": self._line, "kind": kind, "allocator": allocator, "bytes": size_bytes}
        )

    def _garbage_collection(self, found: Found) -> None:
        self._warn("garbage_collection", None)

    def _driver_refusal(self, found: Found) -> None:
        self._refusals["driver_refusal"] += 1
        self._warn("driver_refusal", found["size"])

    def _host_refusal(self, found: Found) -> None:
        self._refusals["host_refusal"] += 1
        self._warn("host_refusal", found["size"])

    def _rematerialization(self, found: Found) -> None:
        self._program_bytes = found["size"] or found["rounded"]
        self._warn("rematerialization", self._program_bytes)


def _note(report: Report, **sizes: str | None) -> None:
    for name, text in sizes.items():
        if text:
            report.note_text(name, text)


def _describe(error: Report, shape: str, type_name: str | None) -> None:
    error.shape = f"[{','.join(re.findall(r'[0-9]{1,18}', shape))}]"
    try:
        dtype = parse_dtype(type_name or "")
    except UsageError:
        return
    error.dtype = dtype_name(dtype)
    if size := item_bytes(dtype):
        error.note("requested_bytes", size * (error.elements or 0))


def _xla_dtype(name: str) -> str:
    parts = re.fullmatch(r"(bf|[fsuc])(\d+)", name)
    return _XLA_TYPES[parts[1]] + parts[2] if parts else "bool" if name == "pred" else name
