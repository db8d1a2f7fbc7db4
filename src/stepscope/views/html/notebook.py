"""Results as the output of a notebook's cell."""

from stepscope.capture.result import Result
from stepscope.comparison.diff import DiffResult
from stepscope.findings.devices_report import DevicesReport
from stepscope.findings.report import Report
from stepscope.memory.result import MemoryResult
from stepscope.timing.result import TimeResult
from stepscope.views.html.devices import device_panels
from stepscope.views.html.diff import diff_page
from stepscope.views.html.findings import findings_section
from stepscope.views.html.memory import memory_section
from stepscope.views.html.outline import outline
from stepscope.views.html.page import page, section
from stepscope.views.html.rendering import render
from stepscope.views.html.report import report_page
from stepscope.views.html.time import time_section


def cell_output(result: Result) -> str:
    """A page goes in a frame, which keeps its style and the notebook's apart.

    A viewer that removes frames shows the outline instead, as it does for results without a page.
    """
    return str(render("cell", page=_page(result), outline=outline(result)))


def _page(result: Result) -> str | None:
    match result:
        case Report():
            return report_page(result, embedded=True)
        case DiffResult():
            return diff_page(result, embedded=True)
        case TimeResult() if result.summary:
            sections = [time_section(result)]
        case MemoryResult() if not result.is_empty:
            sections = [memory_section(result)]
        case DevicesReport() if result.devices:
            sections = [section("devices", "Devices", device_panels(result))]
            sections[:0] = [findings_section(result.findings, sections)] if result.findings else []
        case _:
            return None
    return page(sections[-1].title, sections, result.health, embedded=True)
