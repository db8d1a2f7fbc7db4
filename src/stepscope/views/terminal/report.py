"""The one-screen summary."""

from stepscope.findings.report import Report
from stepscope.views.terminal.remarks import show_findings
from stepscope.views.terminal.screen import Screen


def show_report(screen: Screen, report: Report) -> None:
    show_findings(screen, report.findings)
