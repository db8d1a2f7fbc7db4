"""A stretch of the program that is being traced."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Hashable
from typing import Any

from .observer import Call, Tracer

START = "start"
TIME = "time"
STEPS = "steps"
BLOCK = "block"


class Window:
    """`kind` is as in the manifest. Only a window of STEPS has a `step` function."""

    def __init__(self, kind: str, tracer: Tracer, step: Call | None = None, skipped: int = 0):
        self.kind = kind
        self.tracer = tracer
        self.step = step
        self.skipped = skipped
        self.steps = 0
        self.ops = 0
        self.calls: Counter[Hashable] = Counter()
        self.complete = False
        self._opened = time.perf_counter()
        self._closed: float | None = None

    @property
    def seconds(self) -> float:
        return (self._closed or time.perf_counter()) - self._opened

    def restart_clock(self) -> None:
        self._opened = time.perf_counter()

    def close(self) -> dict[str, bytes]:
        """The files of its trace."""
        self._closed = time.perf_counter()
        # Of functions called equally often the latest comes first, as set-up precedes work.
        keys = sorted(self.calls, key=self.calls.__getitem__)[::-1]
        if self.step:
            keys = [self.step.key, *(key for key in keys if key != self.step.key)]
        return self.tracer.stop(keys)

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "function": self.step.name if self.step else None,
            "skipped": self.skipped if self.step else None,
            "steps": self.steps if self.step else None,
            "seconds": round(self.seconds, 3),
            "complete": self.complete,
        }
