"""Ending a whole job, for --stop."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 10
_POLL_SECONDS = 0.05


class Stop:
    """Asks a command and all that it started to end, and later insists."""

    def __init__(self, command: int, known: Iterable[int]) -> None:
        """`known` are processes of the job to end where the system cannot list descendants."""
        self._deadline = time.monotonic() + _GRACE_SECONDS
        # Parents first, or a launcher script would go on to its next line.
        self._pids = _with_descendants(command) or list(dict.fromkeys([command, *known]))
        self._send(signal.SIGTERM)

    def insist_if_late(self) -> None:
        if time.monotonic() > self._deadline:
            self._send(signal.SIGKILL)
            self._pids = []

    def wait(self) -> None:
        while self._pids:
            self._pids = list(filter(is_running, self._pids))
            self.insist_if_late()
            time.sleep(_POLL_SECONDS if self._pids else 0)

    def _send(self, number: int) -> None:
        for pid in self._pids:
            with suppress(OSError):
                os.kill(pid, number)


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return _status(Path(f"/proc/{pid}/stat"))[:1] != [b"Z"]


def _with_descendants(root: int) -> list[int]:
    """Empty where there is no /proc."""
    children = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*/stat"):
        if status := _status(path):
            children[int(status[1])].append(int(path.parent.name))
    family = [root] if children else []
    for pid in family:
        family += children.pop(pid, [])
    return family


def _status(path: Path) -> list[bytes]:
    """The fields after a process's name: its state, its parent and so on."""
    try:
        return path.read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []
