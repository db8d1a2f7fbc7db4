"""What every command does around its work: read with a progress bar, then print the result."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from stepscope.capture.data import CaptureData
from stepscope.capture.result import Result
from stepscope.readers.request import Request
from stepscope.readers.source import Progress
from stepscope.views.escaping import printable
from stepscope.views.terminal.remarks import show_health
from stepscope.views.terminal.screen import Screen

R = TypeVar("R", bound=Result)
_PATIENCE_SECONDS = 0.5


def read_capture(
    paths: Sequence[str], run: str | None, input_type: str | None, request: Request
) -> CaptureData:
    from stepscope.readers.loading import load_run

    with progress_bar() as progress:
        return load_run(paths, run=run, input_type=input_type, request=request, progress=progress)


def answer(result: R, as_json: bool, show: Callable[[Screen, R], None]) -> None:
    if as_json:
        print(result.to_json())
        return
    screen = Screen()
    show(screen, result)
    show_health(screen, result.health)


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A bar on standard error that appears only on a terminal, and only if the wait is felt."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=1)
    began = time.monotonic()

    def update(name: str, fraction: float) -> None:
        bar.update(task, description=f"Reading {printable(name)[-40:]}", completed=fraction)
        if time.monotonic() - began > _PATIENCE_SECONDS:
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
