"""`stepscope check`."""

from typing import Annotated

import typer

from stepscope.cli.comparing import Tolerance, parse_tolerance
from stepscope.cli.options import AsJson, InputType, Paths, Run
from stepscope.errors import UsageError
from stepscope.units import parse_bytes, parse_ns


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    paths: Paths,
    max_step_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="The median step's budget, such as 50ms.")
    ] = None,
    max_peak_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Each allocator's budget, such as 2GiB.")
    ] = None,
    no_leaks: Annotated[
        bool, typer.Option("--no-leaks", help="Fail if buffers pile up from step to step.")
    ] = False,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Fail if the step is slower than in this run."),
    ] = None,
    tolerance: Tolerance = "10%",
    allocators: Annotated[
        list[str] | None,
        typer.Option(
            "--allocator",
            metavar="GLOB",
            help="Judge only these allocators' memory, such as 'GPU_*'; repeatable.",
        ),
    ] = None,
    run: Run = None,
    input_type: InputType = None,
    as_json: AsJson = False,
) -> None:
    """Pass or fail, for CI: does this run keep to its budgets?

    Exits with 1 if a budget is missed, and with 2 if the input cannot decide one.
    """
    from stepscope.cli.answering import answer, read_capture
    from stepscope.cli.main import EXIT_VERDICT_NO
    from stepscope.comparison.check import Budgets, check_run
    from stepscope.readers.request import Request
    from stepscope.views.terminal.check import show_check

    budgets = Budgets(
        step_ns=None if max_step_time is None else parse_ns(max_step_time),
        peak_bytes=None if max_peak_memory is None else parse_bytes(max_peak_memory),
        no_leaks=no_leaks,
        allocators=allocators or (),
        has_baseline=baseline is not None,
        tolerance=parse_tolerance(tolerance),
    )
    if baseline == "-" and "-" in paths:
        raise UsageError("only one of the runs can come from standard input")
    request = Request(memory=budgets.on_memory, shapes=budgets.has_baseline)
    capture = read_capture(paths, run, input_type, request)
    earlier = None if baseline is None else read_capture([baseline], None, input_type, request)
    result = check_run(capture, budgets, earlier)
    answer(result, as_json, show_check)
    if not result.passed:
        raise typer.Exit(EXIT_VERDICT_NO)
