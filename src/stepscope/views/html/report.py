"""`stepscope report -o`."""

from itertools import takewhile

from stepscope.capture.data import CaptureData
from stepscope.capture.tables.run import FACTS, SOURCES
from stepscope.findings.report import Report
from stepscope.memory.analysis import analyse_memory
from stepscope.timing.analysis import analyse_time
from stepscope.timing.timeline import MOST_SLICES, lay_out
from stepscope.views.html.devices import devices_section
from stepscope.views.html.findings import findings_section
from stepscope.views.html.memory import memory_section
from stepscope.views.html.page import page
from stepscope.views.html.time import time_section

_SLICES_IN_A_NOTEBOOK = 100_000
_FACTS = {
    "command": "{}",
    "host": "on {}",
    "started": "{}",
    "tensorflow_version": "TensorFlow {}",
    "jax_version": "JAX {}",
}


def report_page(report: Report, embedded: bool = False) -> str:
    evidence = report.evidence
    time, timeline = evidence.of(analyse_time), None
    if time.summary:
        most = _SLICES_IN_A_NOTEBOOK if embedded else MOST_SLICES
        timeline = lay_out(evidence.capture, time.summary, most)
    sections = [
        time_section(time, timeline),
        memory_section(evidence.of(analyse_memory)),
        devices_section(evidence),
    ]
    return page(
        _name(evidence.capture),
        [findings_section(report.findings, sections), *sections],
        report.health,
        _facts(evidence.capture),
        embedded,
    )


def _name(capture: CaptureData) -> str:
    """The one file, or else the folder of them all, short of the profiler's own subfolders."""
    paths = [source.replace("\\", "/").split("/") for source in capture[SOURCES]["source"]]
    alike = takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))
    shared = "/".join(parts[0] for parts in alike).partition("/plugins/profile")[0].split("/")[-1]
    names = ", ".join(parts[-1] for parts in paths[:3]) + ", …" * (len(paths) > 3)
    return shared if shared.strip(".") else names


def _facts(capture: CaptureData) -> list[str]:
    """A fact that differs between hosts describes none of them."""
    facts = capture[FACTS].drop_nulls("value").unique(["name", "value"])
    values = dict(facts.group_by("name").agg("value").rows())
    values["started"] = [moment.replace("T", " ") for moment in values.get("started", ())]
    return [
        form.format(values[name][0])
        for name, form in _FACTS.items()
        if len(values.get(name, ())) == 1
    ]
