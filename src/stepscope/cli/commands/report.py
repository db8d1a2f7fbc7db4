"""`stepscope report`."""

from typing import Annotated

import typer

from stepscope.cli.options import AsJson, InputType, Paths, Run


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    paths: Paths,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.html",
            help="Also write the report as one page, with a timeline and memory charts.",
        ),
    ] = None,
    run: Run = None,
    input_type: InputType = None,
    as_json: AsJson = False,
) -> None:
    """What is wrong with this run, and what do I do?"""
    from stepscope.cli.answering import answer, read_capture
    from stepscope.findings.evidence import Evidence
    from stepscope.findings.report import report_on
    from stepscope.readers.request import Request
    from stepscope.views.terminal.report import show_report

    capture = read_capture(paths, run, input_type, Request(shapes=output is not None))
    result = report_on(Evidence(capture))
    if output is not None:
        from stepscope.cli.pages import save_page
        from stepscope.views.html.report import report_page

        save_page(output, report_page(result), capture)
    answer(result, as_json, show_report)
