"""The one-screen summary."""

from stepscope.findings.report import Report
from stepscope.memory.analysis import analyse_memory
from stepscope.timing.analysis import analyse_time
from stepscope.units import plural
from stepscope.views.terminal.memory import show_memory_summary
from stepscope.views.terminal.remarks import show_findings
from stepscope.views.terminal.screen import Screen
from stepscope.views.terminal.time import show_time_summary

_SHOWN_IN_FULL = 3


def show_report(screen: Screen, report: Report) -> None:
    """Every fault is shown in full; observations fill what room is left, then only their titles."""
    faults = sum(finding.severity != "info" for finding in report)
    if not faults:
        screen.paragraph(("No fault found.", "bold green"), indent=0)
    in_full = max(faults, min(faults + 1, _SHOWN_IN_FULL), 0 if faults else _SHOWN_IN_FULL - 1)
    show_findings(screen, report.findings[:in_full])
    if others := report.findings[in_full:]:
        screen.heading(
            "Also", f"{plural(len(others), 'observation')}; --json or -o FILE.html has the details"
        )
        for finding in others:
            screen.paragraph(finding.title, hang=2)
    show_time_summary(screen, report.evidence.of(analyse_time))
    show_memory_summary(screen, report.evidence.of(analyse_memory))
