"""`stepscope diff`."""

from functools import partial
from typing import Annotated

import typer

from stepscope.cli.comparing import Tolerance, parse_tolerance
from stepscope.cli.options import AsJson, InputType, Limit
from stepscope.errors import UsageError


def register(app: typer.Typer) -> None:
    app.command()(diff)


def diff(
    before: Annotated[
        str, typer.Argument(metavar="BEFORE", help="The file or folder of the earlier run.")
    ],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="That of the later run.")],
    tolerance: Tolerance = "10%",
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE.html", help="Also write the answer as a page."
        ),
    ] = None,
    limit: Limit = 10,
    run: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Which run of folders that have several. Give it twice for BEFORE, then AFTER.",
        ),
    ] = None,
    input_type: InputType = None,
    as_json: AsJson = False,
) -> None:
    """What changed between two runs, beyond noise?

    Compares step time, each op's time, the ops themselves and peak memory. To fail a CI job on a
    slower step, use `stepscope check --baseline`.
    """
    from stepscope.cli.answering import answer, read_capture
    from stepscope.comparison.diff import diff_runs
    from stepscope.readers.request import Request
    from stepscope.views.terminal.diff import show_diff

    fraction = parse_tolerance(tolerance)
    if before == after == "-":
        raise UsageError("only one of the runs can come from standard input")
    if run and len(run) > 2:
        raise UsageError("give --run once for both sides, or twice: for BEFORE, then for AFTER")
    old = read_capture([before], run[0] if run else None, input_type, Request())
    new = read_capture([after], run[-1] if run else None, input_type, Request())
    result = diff_runs(old, new, fraction, (before, after))
    if output is not None:
        from stepscope.cli.pages import save_page
        from stepscope.views.html.diff import diff_page

        save_page(output, diff_page(result), old, new)
    answer(result, as_json, partial(show_diff, limit=limit))
