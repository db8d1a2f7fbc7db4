"""Passing a program's standard error on to where it was going, and into a log."""

import os
import select
import subprocess
import termios
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stepscope.recorder.log_filter import LogFilter

_CHUNK_BYTES = 1 << 20
_HEADER_WAIT_SECONDS = 0.02
_IDLE_WAIT_SECONDS = 0.1
_READS_TO_EMPTY_A_CHANNEL = 64


class Relay:
    """Reads `source` in a thread of its own, so that a slow destination holds up no other.

    It owns both descriptors. `on_trouble` is told `capped_logs` or `failed_logs`, once each.
    """

    def __init__(
        self,
        source: int,
        destination: int,
        log: Path,
        log_filter: LogFilter,
        on_trouble: Callable[[str, str], None],
    ) -> None:
        self.destination = destination
        self._source = source
        self._log = log
        self._log_file: int | None = None
        self._filter = log_filter
        self._on_trouble = on_trouble
        self._troubles: set[str] = set()
        self._reads_left: int | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        if os.isatty(source):
            # The real terminal turns newlines into its own line ends; once is enough.
            modes = termios.tcgetattr(source)
            modes[1] &= ~termios.OPOST
            termios.tcsetattr(source, termios.TCSANOW, modes)
            self.copy_window_size()

    @property
    def is_open(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def copy_window_size(self) -> None:
        with suppress(termios.error):
            termios.tcsetwinsize(self._source, termios.tcgetwinsize(self.destination))

    def finish(self) -> None:
        """Pass on what has been written, without waiting for a writer that outlives the program."""
        self._thread.join(_IDLE_WAIT_SECONDS)
        self._reads_left = _READS_TO_EMPTY_A_CHANNEL
        self._thread.join()

    def _run(self) -> None:
        ended = self._pump()
        self._deliver(*self._filter.flush())
        if not ended:
            # Left without a reader, a background process would die at its next word.
            with suppress(OSError):
                subprocess.Popen(
                    ["cat"],
                    stdin=self._source,
                    stdout=self.destination,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        for descriptor in (self._source, self.destination, self._log_file):
            if descriptor is not None:
                os.close(descriptor)

    def _pump(self) -> bool:
        """True if every writer has closed the channel."""
        while self._reads_left != 0:
            finishing = self._reads_left is not None
            wait = _HEADER_WAIT_SECONDS if self._filter.is_undecided else _IDLE_WAIT_SECONDS
            if not select.select([self._source], [], [], wait)[0]:
                if finishing:
                    break
                if self._filter.is_undecided:
                    self._deliver(*self._filter.flush())
                continue
            try:
                chunk = os.read(self._source, _CHUNK_BYTES)
            except OSError:
                chunk = b""  # How a pseudo-terminal says that it is closed.
            if not chunk:
                return True
            self._deliver(*self._filter.feed(chunk))
            if self._reads_left:
                self._reads_left -= 1
        return False

    def _deliver(self, shown: bytes, logged: bytes) -> None:
        if logged and "failed_logs" not in self._troubles:
            try:
                if self._log_file is None:
                    self._log_file = os.open(self._log, os.O_WRONLY | os.O_CREAT, 0o666)
                _write_all(self._log_file, logged)
            except OSError:
                self._report("failed_logs")
        if self._filter.capped:
            self._report("capped_logs")
        with suppress(OSError):
            _write_all(self.destination, shown)

    def _report(self, trouble: str) -> None:
        if trouble not in self._troubles:
            self._troubles.add(trouble)
            self._on_trouble(trouble, self._log.name)


def _write_all(descriptor: int, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
