"""A RunMetadata or StepStats, in any encoding, to a capture of one step."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import polars as pl
from google.protobuf.message import Message

from stepscope.capture.data import CaptureData, concatenate
from stepscope.capture.health import cut_off
from stepscope.capture.tables.timing import STEPS, TIME
from stepscope.errors import MalformedInputError, UnrecognisedInputError
from stepscope.proto import GraphDef, RunMetadata, StepStats
from stepscope.readers.binary_form import binary_form
from stepscope.readers.memory.step_stats import read_allocations
from stepscope.readers.messages import malformed_as
from stepscope.readers.precedence import STEP_STATS_RANK
from stepscope.readers.request import Request
from stepscope.readers.source import Source
from stepscope.readers.step_stats.interpretation import interpret
from stepscope.readers.step_stats.records import Layout, decode_records

_LAYOUTS: dict[type[Message], Callable[[BinaryIO, int], Layout]] = {
    RunMetadata: Layout.of_run_metadata,
    StepStats: Layout.of_step_stats,
}


def read_file(source: Source, request: Request, message_type: type[Message]) -> CaptureData:
    stream, size = binary_form(source, message_type)
    with malformed_as(source, message_type):
        layout = _LAYOUTS[message_type](stream, size)
        step = _read_step(
            layout, source, request, None, lambda: source.report(stream.tell() / size)
        )
    if layout.cut_off and not step.tables and not step.graphs:
        raise MalformedInputError(source.name, "is cut off before its first complete record")
    if not layout.devices and not layout.graphs:
        raise UnrecognisedInputError(
            source.name,
            "has no step statistics; run the step with RunOptions(trace_level=FULL_TRACE)",
        )
    return step.with_health([cut_off(source.name)] if layout.cut_off else [])


def read_embedded(run_metadata: bytes, label: str, source: Source, request: Request) -> CaptureData:
    with malformed_as(source, RunMetadata):
        layout = Layout.of_run_metadata(BytesIO(run_metadata), len(run_metadata))
        return _read_step(layout, source, request, label, lambda: None)


def _read_step(
    layout: Layout, source: Source, request: Request, label: str | None, advance: Callable[[], None]
) -> CaptureData:
    graphs = tuple(map(GraphDef.FromString, layout.graphs))
    parts = [CaptureData(graphs=graphs)]
    pieces = []
    for track, entries in layout.pieces() if request.time else ():
        pieces.append(decode_records(track, entries, request.shapes))
        advance()
    if pieces:
        timing = interpret(pl.concat(pieces), source.name, label, graphs)
        parts.append(replace(timing, ranks={TIME: STEP_STATS_RANK} if STEPS in timing else {}))
    if request.memory and layout.devices:
        parts.append(read_allocations(layout.pieces(), source.name))
    return concatenate(parts)
