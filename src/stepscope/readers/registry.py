"""From one file to its part of a capture."""

from functools import cache

from stepscope.capture.data import CaptureData
from stepscope.capture.health import cut_off
from stepscope.capture.tables.run import SOURCES
from stepscope.errors import MalformedInputError, UnrecognisedInputError, UsageError
from stepscope.members import members_of
from stepscope.readers.impossible import with_possible_sizes
from stepscope.readers.refusals import refuse_if_foreign, unrecognised
from stepscope.readers.request import Format, Request
from stepscope.readers.source import Source


@cache
def formats() -> tuple[Format, ...]:
    found: list[Format] = [module.FORMAT for module in members_of("stepscope.readers.formats")]
    return tuple(sorted(found, key=lambda candidate: candidate.order))


def format_named(name: str) -> Format:
    for candidate in formats():
        if candidate.name.lower() == name.lower():
            return candidate
    known = ", ".join(candidate.name for candidate in formats())
    raise UsageError(f"{name!r} is not an input type; choose from {known}")


def recognise(source: Source) -> Format:
    refuse_if_foreign(source)
    for candidate in formats():
        if candidate.recognise(source):
            return candidate
    raise unrecognised(source)


def read_source(source: Source, request: Request, as_format: Format | None = None) -> CaptureData:
    as_format = as_format or recognise(source)
    try:
        part = with_possible_sizes(as_format.read(source, request), source.name)
    except UnrecognisedInputError as error:
        if not source.cut_off:
            raise
        problem = "is cut off before its first complete record"
        raise MalformedInputError(source.name, problem) from error
    listed = SOURCES.of_rows([{"source": source.name, "format": as_format.name}])
    part = part.with_tables({SOURCES: listed.vstack(part[SOURCES])})
    return part.with_health([cut_off(source.name)] if source.cut_off else [])
