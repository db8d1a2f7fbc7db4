"""`stepscope export`."""

import signal
from typing import Annotated, Literal

import typer

from stepscope.cli.options import AsJson, InputType, Paths, Run
from stepscope.errors import UsageError


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    paths: Paths,
    to: Annotated[
        Literal["perfetto", "parquet"],
        typer.Option("--to", case_sensitive=False, help="A timeline to look at, or the tables."),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="For Perfetto a file, gzipped if the name ends in .gz; for Parquet a folder.",
        ),
    ],
    step: Annotated[
        int | None,
        typer.Option(metavar="N", help="For Perfetto, this step alone, counting from 0."),
    ] = None,
    run: Run = None,
    input_type: InputType = None,
    as_json: AsJson = False,
) -> None:
    """Write the capture as a Perfetto trace or as Parquet tables."""
    from stepscope.api.exporting import export_parquet, export_perfetto
    from stepscope.cli.answering import answer, read_capture
    from stepscope.readers.request import Request
    from stepscope.views.exports.parquet import check_replaceable
    from stepscope.views.terminal.export import show_export

    if output in ("", "-"):
        raise UsageError("-o needs the name of a file or folder")
    if to == "parquet":
        if step is not None:
            raise UsageError("--step is for --to perfetto; Parquet always has the whole tables")
        check_replaceable(output)
    capture = read_capture(paths, run, input_type, Request())
    # Take Ctrl-C back from Polars, which would print a panic.
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
    if to == "parquet":
        result = export_parquet(capture, output)
    else:
        result = export_perfetto(capture, output, step)
    answer(result, as_json, show_export)
