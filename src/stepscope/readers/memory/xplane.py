"""The memory events of an XPlane."""

import polars as pl
from polars.datatypes import DataTypeClass

from stepscope.capture.data import CaptureData

EVENT_NAMES = ("MemoryAllocation", "MemoryDeallocation")
STATS: dict[str, DataTypeClass] = {"allocator_name": pl.String, "addr": pl.UInt64}


def read_allocations(events: pl.DataFrame, source: str) -> CaptureData:
    """`events` has `event` (its name), `start_ns` and a column for each of STATS, in no order."""
    return CaptureData()
