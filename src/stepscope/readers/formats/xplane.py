"""The `.xplane.pb` that the profilers of TensorFlow 2 and JAX write."""

import os

import polars as pl

from stepscope.capture.data import CaptureData, concatenate
from stepscope.capture.health import Health, cut_off
from stepscope.capture.tables.run import FACTS
from stepscope.errors import MalformedInputError
from stepscope.proto import XSpace
from stepscope.readers.binary_form import binary_form, holds
from stepscope.readers.executions import no_gpu_events
from stepscope.readers.memory.xplane import read_allocations
from stepscope.readers.messages import malformed_as
from stepscope.readers.precedence import XPLANE_RANK
from stepscope.readers.profile.interpretation import interpret
from stepscope.readers.profile.xspace import Space, read_space
from stepscope.readers.request import Format, Request
from stepscope.readers.source import Source
from stepscope.readers.xplane_devices import read_devices

_UNIX_TIME_FROM_NS = 10**18  # 2001; a line's own timestamp is Unix time only in old profiles


def read(source: Source, request: Request) -> CaptureData:
    stream, size = binary_form(source, XSpace)
    with malformed_as(source, XSpace):
        space = read_space(stream, size, request, lambda: source.report(stream.tell() / size))
    if not space.cut_off and not any(plane.name for plane in space.planes):
        raise MalformedInputError(source.name, "is not an XSpace: it has no plane with a name")
    stats = {
        name: value
        for plane in space.planes
        if not plane.is_device
        for name, value in plane.stats.items()
    }
    origin = stats.get("profile_start_time")
    origin_ns = origin if isinstance(origin, int) and _counts_from_start(space, origin) else 0
    parts = [interpret(space.planes, source.name, origin_ns, XPLANE_RANK)] if request.time else []
    if space.memory_events:
        events = pl.concat(space.memory_events).with_columns(pl.col("start_ns") + origin_ns)
        parts.append(read_allocations(events, source.name))
    if (
        space.cut_off
        and not any(len(plane.events) or len(plane.ops) for plane in space.planes)
        and request.time
    ):
        raise MalformedInputError(source.name, "is cut off before the names of its events")
    parts.append(read_devices({plane.name: plane.stats for plane in space.planes}, source.name))
    capture = concatenate(parts)
    facts = {"host": next(iter(space.header.hostnames), _file_stem(source))}
    facts |= {name: str(value) for name, value in stats.items() if name.endswith("_version")}
    rows = [{"source": source.name, "name": name, "value": value} for name, value in facts.items()]
    return capture.with_tables({FACTS: FACTS.of_rows(rows)}).with_health(
        _health(space, source.name)
    )


def _counts_from_start(space: Space, origin: int) -> bool:
    firsts = [plane.events["start_ns"][0] for plane in space.planes if len(plane.events)]
    return 0 <= origin < 4 * _UNIX_TIME_FROM_NS and all(
        first < _UNIX_TIME_FROM_NS for first in firsts
    )


def _file_stem(source: Source) -> str:
    return os.path.basename(source.name).partition(".xplane")[0]


def _health(space: Space, source: str) -> list[Health]:
    health = [cut_off(source)] if space.cut_off else []
    for name in space.unnamed_planes:
        message = (
            f"The cut falls inside the plane {name}. A plane names its events and their stats "
            "after listing them, so those whose names are lost are left out."
        )
        health.append(Health(source, "warning", "unnamed_events", message))
    for message in [*space.header.errors, *space.header.warnings]:
        health.append(
            Health(source, "warning", "profiler_warning", f"The profiler said: {message}")
        )
    if any("cupti" in error.lower() for error in space.header.errors):
        health.append(no_gpu_events(source))
    return health


FORMAT = Format("XSpace", 10, holds(XSpace), read)
