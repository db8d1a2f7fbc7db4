"""`stepscope time`."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import typer

from stepscope.cli.options import AsJson, InputType, Limit, Paths, Run
from stepscope.errors import UsageError

_HOW_TO_RECORD = "Record some steps with `stepscope record -- python train.py`."


def register(app: typer.Typer) -> None:
    app.command()(time)


def time(
    paths: Paths,
    step: Annotated[
        int | None, typer.Option(metavar="N", help="Look at this step alone, counting from 0.")
    ] = None,
    speedup: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB=FACTOR",
            help="Predict the step with the matching ops so many times as fast. Repeatable.",
        ),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Predict the step on N executor threads.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--filter", metavar="GLOB", help="List only ops whose name or type matches. Repeatable."
        ),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="List only this device's ops, such as gpu:0.")
    ] = None,
    sort: Annotated[
        Literal["total", "mean", "count", "path", "name"], typer.Option(help="The tables' order.")
    ] = "total",
    limit: Limit = 8,
    run: Run = None,
    input_type: InputType = None,
    as_json: AsJson = False,
) -> None:
    """Where does the step go, and what would a change gain?"""
    from stepscope.capture.health import Health
    from stepscope.capture.tables.run import SOURCES
    from stepscope.cli.answering import answer, read_capture
    from stepscope.readers.request import Request
    from stepscope.timing.analysis import Question, analyse_time
    from stepscope.views.terminal.time import show_time

    speedups = dict(map(_parse_speedup, speedup or ()))
    question = Question(
        step=step, ops=only or (), device=device, sort=sort, speedups=speedups, threads=threads
    )
    capture = read_capture(paths, run, input_type, Request(memory=False, shapes=False))
    result = analyse_time(capture, question)
    if not result.steps:
        note = Health(capture[SOURCES]["source"][0], "warning", "no_timing", _HOW_TO_RECORD)
        result = replace(result, health=(*result.health, note))
    answer(result, as_json, partial(show_time, limit=limit))


def _parse_speedup(text: str) -> tuple[str, float]:
    glob, _, factor = text.rpartition("=")
    try:
        if glob:
            return glob, float(factor.removesuffix("x"))
    except ValueError:
        pass
    raise UsageError(f"--speedup takes GLOB=FACTOR, such as 'encoder/*=2', not {text!r}")
