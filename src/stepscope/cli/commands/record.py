"""`stepscope record`."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    # Options after the command's name are the command's own, even without `--`.
    app.command(
        options_metavar="[OPTIONS] --", context_settings={"allow_interspersed_args": False}
    )(record)


def record(
    command: Annotated[
        list[str],
        typer.Argument(metavar="COMMAND", help="The program, as you would run it anyway."),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The capture's folder; a new stepscope-DATE-TIME by default.",
        ),
    ] = None,
    memory: Annotated[
        bool,
        typer.Option(
            "--memory",
            help="Log every buffer too. This slows the program, and changes TensorFlow's CPU "
            "allocator to BFC.",
        ),
    ] = False,
    skip: Annotated[int, typer.Option(min=0, metavar="N", help="Warm-up steps to leave out.")] = 3,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Steps to record.")] = 10,
    duration: Annotated[
        str, typer.Option(metavar="TIME", help="How long to record eager code, which has no steps.")
    ] = "1s",
    stop: Annotated[
        bool, typer.Option("--stop", help="End the program once the steps are recorded.")
    ] = False,
    max_log_size: Annotated[
        str, typer.Option(metavar="SIZE", help="Where each process's memory log is cut.")
    ] = "256MiB",
    force: Annotated[
        bool, typer.Option("--force", help="Replace a capture that is already in DIR.")
    ] = False,
) -> None:
    """Capture an unmodified program, and report on it.

    For example: stepscope record -- python train.py

    The program keeps its input, output and exit code; the report goes to standard error. Its
    Python, 3.7 or later, does not need stepscope installed.
    """
    from stepscope.errors import UsageError

    if os.name != "posix":
        raise UsageError("record needs Linux, macOS or WSL; here, use stepscope.record in code")

    from stepscope.recorder.folder import claim_folder, new_folder
    from stepscope.recorder.launch import Launch, Settings, check_command
    from stepscope.recorder.signals import die_by
    from stepscope.units import parse_bytes, parse_ns

    settings = Settings(
        skip=skip,
        steps=steps,
        seconds=parse_ns(duration) / 1e9,
        memory=memory,
        max_log_bytes=parse_bytes(max_log_size),
        stop=stop,
    )
    check_command(command)
    folder = new_folder() if output is None else claim_folder(output, force, "--force")
    launch = Launch(command, folder, settings, _say)
    if memory:
        _say("--memory changes the CPU allocator to BFC, and slows each step.")
    code = launch.run()
    # Neither Ctrl-C during the report nor a closed standard error changes the program's verdict.
    with suppress(KeyboardInterrupt, OSError):
        _report(folder)
    if code < 0:
        die_by(-code)
    raise typer.Exit(code if code >= 0 else 128 - code)


def _say(news: str) -> None:
    from stepscope.views.escaping import printable

    # On a terminal the program may be in the middle of a progress bar.
    opening = "\n" if sys.stderr.isatty() else ""
    with suppress(OSError):
        print(f"{opening}stepscope: {printable(news)}", file=sys.stderr, flush=True)


def _report(folder: Path) -> None:
    import shlex

    from stepscope.cli.answering import read_capture
    from stepscope.findings.evidence import Evidence
    from stepscope.findings.report import report_on
    from stepscope.readers.request import Request
    from stepscope.views.terminal.remarks import show_health
    from stepscope.views.terminal.report import show_report
    from stepscope.views.terminal.screen import Screen

    try:
        report = report_on(Evidence(read_capture([str(folder)], None, None, Request(shapes=False))))
    except Exception as error:  # Whatever it is, the exit code must stay the program's.
        _say(f"the capture is in {folder}, but there is no report: {error}")
        return
    print(file=sys.stderr)
    screen = Screen(sys.stderr)
    show_report(screen, report)
    show_health(screen, report.health)
    screen.gap()
    again = f"stepscope report {shlex.quote(str(folder))}"
    screen.line("Capture saved. To see this again: ", (again, "bold"), indent=0)
    sys.stderr.flush()
