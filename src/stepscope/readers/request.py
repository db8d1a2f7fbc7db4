"""What a reader is asked for, and what it must offer."""

from collections.abc import Callable
from dataclasses import dataclass

from stepscope.capture.data import CaptureData
from stepscope.readers.source import Source


@dataclass(frozen=True)
class Request:
    """The questions that will be asked, so that readers can skip what none of them needs."""

    time: bool = True
    memory: bool = True
    shapes: bool = True


@dataclass(frozen=True)
class Format:
    """An input format. `name` is what `--type` takes; formats are tried in ascending `order`."""

    name: str
    order: int
    recognise: Callable[[Source], bool]
    read: Callable[[Source, Request], CaptureData]
