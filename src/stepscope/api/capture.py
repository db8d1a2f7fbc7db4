"""A loaded run, and the questions that can be put to it."""

from stepscope.capture.data import CaptureData
from stepscope.capture.health import Health, worst_first
from stepscope.findings.evidence import Evidence
from stepscope.findings.report import Report, report_on
from stepscope.readers.loading import load_run
from stepscope.readers.source import PathLike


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


def load(*paths: PathLike, run: str | None = None, type: str | None = None) -> Capture:
    """Read the files or folders of one run.

    `run` chooses among several runs in a folder, and `type` names the files' format where
    detection fails. Raises InputError for a path that cannot be read.
    """
    return Capture(load_run(paths, run=run, input_type=type))
