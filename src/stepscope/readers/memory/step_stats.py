"""The allocation records of one traced step."""

from collections.abc import Iterable

from stepscope.capture.data import CaptureData
from stepscope.proto.columns import Serialised


def read_allocations(pieces: Iterable[tuple[str, Serialised]], source: str) -> CaptureData:
    """`pieces` are a device's name and some of its NodeExecStats; a device can recur."""
    return CaptureData()
