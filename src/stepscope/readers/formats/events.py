"""A TensorBoard event file, whose tagged run metadata are steps."""

import struct
from collections.abc import Iterator

import google_crc32c

from stepscope.capture.data import CaptureData
from stepscope.capture.health import Health, cut_off
from stepscope.errors import MalformedInputError, UnrecognisedInputError
from stepscope.limits import MAX_MESSAGE_BYTES
from stepscope.proto import Event
from stepscope.readers.messages import malformed_as
from stepscope.readers.request import Format, Request
from stepscope.readers.source import Source
from stepscope.readers.step_stats.reading import read_embedded
from stepscope.readers.timelines import join_timelines
from stepscope.units import plural

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_LENGTH_BYTES = 8


def recognise(source: Source) -> bool:
    return _length(source.head[: _HEADER.size]) is not None


def read(source: Source, request: Request) -> CaptureData:
    damage: list[Health] = []
    steps = []
    for payload in _payloads(source, damage):
        with malformed_as(source, Event):
            tagged = Event.FromString(payload).tagged_run_metadata
        if tagged.run_metadata:
            steps.append(read_embedded(tagged.run_metadata, tagged.tag, source, request))
    if steps:
        return join_timelines(steps).with_health(damage)
    if any(entry.code == "bad_checksum" for entry in damage):
        raise MalformedInputError(
            source.name, "is an event file whose records fail their checksums"
        )
    if damage:
        raise MalformedInputError(
            source.name, "is an event file that is cut off before any traced step"
        )
    raise UnrecognisedInputError(
        source.name,
        "is an event file with no traced step; add some with `FileWriter.add_run_metadata`, or "
        "give the log folder, where TensorFlow 2 keeps its profiles",
    )


def _payloads(source: Source, damage: list[Health]) -> Iterator[bytes]:
    """Each record is a length, its checksum, that many bytes, and their checksum."""
    stream, size = source.stream, source.size
    stream.seek(0)
    corrupt = 0
    while (offset := stream.tell()) < size:
        header = stream.read(_HEADER.size)
        length = _length(header)
        if length is None and len(header) == _HEADER.size:
            message = f"The record at byte {offset:,} fails its checksum, and all after it is lost."
            damage.append(Health(source.name, "warning", "bad_checksum", message))
            break
        if length is None or length + _CHECKSUM.size > min(size - stream.tell(), MAX_MESSAGE_BYTES):
            damage.append(cut_off(source.name))
            break
        payload = stream.read(length)
        if _CHECKSUM.unpack(stream.read(_CHECKSUM.size))[0] == _masked_checksum(payload):
            yield payload
        else:
            corrupt += 1
        source.report(offset / size)
    if corrupt:
        message = f"Passed over {plural(corrupt, 'record')} with a wrong checksum."
        damage.append(Health(source.name, "warning", "bad_checksum", message))


def _length(header: bytes) -> int | None:
    if len(header) < _HEADER.size:
        return None
    length, checksum = _HEADER.unpack(header)
    return int(length) if checksum == _masked_checksum(header[:_LENGTH_BYTES]) else None


def _masked_checksum(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


FORMAT = Format("events", 5, recognise, read)
