"""`stepscope devices`."""

import typer

from stepscope.cli.options import AsJson, InputType, Paths, Run


def register(app: typer.Typer) -> None:
    app.command()(devices)


def devices(
    paths: Paths, run: Run = None, input_type: InputType = None, as_json: AsJson = False
) -> None:
    """Which devices were there, and how are they linked?

    Reads a printed device list, a start-up log, a profile or a recorded run.
    """
    from stepscope.cli.answering import answer, read_capture
    from stepscope.findings.devices_report import report_on_devices
    from stepscope.findings.evidence import Evidence
    from stepscope.readers.request import Request
    from stepscope.views.terminal.devices import show_devices

    capture = read_capture(paths, run, input_type, Request(memory=False, shapes=False))
    answer(report_on_devices(Evidence(capture)), as_json, show_devices)
