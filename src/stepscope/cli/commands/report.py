"""`stepscope report`."""

import typer

from stepscope.cli.options import AsJson, InputType, Paths, Run


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    paths: Paths, run: Run = None, input_type: InputType = None, as_json: AsJson = False
) -> None:
    """What is wrong with this run, and what do I do?"""
    from stepscope.cli.answering import answer, read_capture
    from stepscope.findings.evidence import Evidence
    from stepscope.findings.report import report_on
    from stepscope.readers.request import Request
    from stepscope.views.terminal.report import show_report

    capture = read_capture(paths, run, input_type, Request(shapes=False))
    answer(report_on(Evidence(capture)), as_json, show_report)
