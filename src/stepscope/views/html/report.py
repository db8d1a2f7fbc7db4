"""`stepscope report -o`."""

from stepscope.findings.report import Report
from stepscope.views.html.rendering import render


def report_page(report: Report) -> str:
    return render("report.html", report=report)
