"""A loaded run, and the questions that can be put to it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from stepscope.api.display import display_results_as_html
from stepscope.api.querying import run_query
from stepscope.atomic import write_atomically
from stepscope.capture.data import CaptureData
from stepscope.capture.health import Health, worst_first
from stepscope.capture.result import Result
from stepscope.capture.sql_results import SqlResult
from stepscope.findings.devices_report import DevicesReport, report_on_devices
from stepscope.findings.evidence import Evidence
from stepscope.findings.report import Report, report_on
from stepscope.memory.analysis import analyse_memory
from stepscope.memory.result import MemoryResult
from stepscope.readers.loading import load_run
from stepscope.readers.source import PathLike
from stepscope.timing.analysis import Question, analyse_time
from stepscope.timing.result import TimeResult
from stepscope.timing.totals import SortKey

R = TypeVar("R", bound=Result)

display_results_as_html()


class Capture:
    """What the files of one run tell. Make one with `stepscope.load`."""

    def __init__(self, data: CaptureData) -> None:
        self._data = data
        self._evidence = Evidence(data)

    @property
    def health(self) -> tuple[Health, ...]:
        """What the input lacks or has wrong, worst first."""
        return worst_first(self._data.health)

    def findings(self) -> Report:
        """What is wrong with the run and what to do, as `stepscope report` tells it."""
        return report_on(self._evidence)

    def time(
        self,
        *,
        step: int | None = None,
        speedup: Mapping[str, float] | None = None,
        threads: int | None = None,
        filter: str | Sequence[str] = (),
        device: str | None = None,
        sort: SortKey = "total",
    ) -> TimeResult:
        """Where the steps' time went. The arguments are the flags of `stepscope time`.

        `speedup` maps globs on op names to factors: `{"encode": 2}`.
        """
        globs = (filter,) if isinstance(filter, str) else tuple(filter)
        question = Question(
            step=step, ops=globs, device=device, sort=sort, speedups=speedup or {}, threads=threads
        )
        if question == Question():
            return self._evidence.of(analyse_time)
        return analyse_time(self._data, question)

    def memory(self) -> MemoryResult:
        """Peaks, leaks and out-of-memory failures, as `stepscope memory` tells them."""
        return self._with_health(self._evidence.of(analyse_memory))

    def devices(self) -> DevicesReport:
        """The devices and their links, as `stepscope devices` tells them."""
        return report_on_devices(self._evidence)

    def sql(self, query: str) -> SqlResult:
        """Query the capture's tables, as `stepscope sql` does. Raises UsageError."""
        return run_query(self._data, query)

    def to_html(self) -> str:
        """The page that `stepscope report -o` writes."""
        from stepscope.views.html.report import report_page

        return report_page(self.findings())

    def save_html(self, path: PathLike) -> None:
        """Write that page, whole or not at all. Raises OutputError."""
        write_atomically(path, self.to_html().encode())

    def _repr_html_(self) -> str | None:
        return self.findings()._repr_html_()

    def _with_health(self, result: R) -> R:
        return replace(result, health=worst_first((*self._data.health, *result.health)))


def load(*paths: PathLike, run: str | None = None, type: str | None = None) -> Capture:
    """Read the files or folders of one run.

    `run` chooses among several runs in a folder, and `type` names the files' format where
    detection fails. Raises InputError for a path that cannot be read.
    """
    return Capture(load_run(paths, run=run, input_type=type))
