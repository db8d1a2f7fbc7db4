"""`stepscope sql`."""

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stepscope.cli.options import AsJson, InputType, Run
from stepscope.errors import UsageError

if TYPE_CHECKING:
    from stepscope.capture.sql_results import SqlResult

_EXAMPLE = "stepscope sql 'SELECT name, self_ns FROM ops' PATH"


def register(app: typer.Typer) -> None:
    app.command()(sql)


def sql(
    query: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="One SELECT statement.")
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files or folders of one run; - for standard input."),
    ] = None,
    tables: Annotated[
        bool,
        typer.Option(
            "--tables", help="List the tables and columns instead; with a PATH, those it fills."
        ),
    ] = False,
    form: Annotated[
        Literal["table", "csv", "json"] | None,
        typer.Option("--format", case_sensitive=False, help="How to print; a table by default."),
    ] = None,
    limit: Annotated[
        int,
        typer.Option(
            "--limit", "-n", min=0, metavar="N", help="Rows in a table; 0 for all, as in CSV, JSON."
        ),
    ] = 40,
    run: Run = None,
    input_type: InputType = None,
    as_json: AsJson = False,
) -> None:
    """Query the capture's tables with SQL."""
    from stepscope.api.querying import describe_tables, request_for, run_query
    from stepscope.cli.answering import answer, read_capture
    from stepscope.readers.request import Request
    from stepscope.views.terminal.sql import show_rows, show_tables

    if as_json and form not in (None, "json"):
        raise UsageError(f"give either --json or --format {form}")
    as_json = as_json or form == "json"
    if tables:
        if form == "csv":
            raise UsageError("--tables prints a table or JSON, not CSV")
        inputs = [] if query is None else [query, *(paths or ())]
        capture = read_capture(inputs, run, input_type, Request()) if inputs else None
        answer(describe_tables(capture), as_json, show_tables)
        return
    if query is None or not paths or os.path.exists(query):
        raise UsageError(f"give a query and then the input, as in: {_EXAMPLE}; or give --tables")
    result = run_query(read_capture(paths, run, input_type, request_for(query)), query)
    if form == "csv":
        _print_csv(result)
    else:
        answer(result, as_json, partial(show_rows, limit=limit))


def _print_csv(result: "SqlResult") -> None:
    from stepscope.views.escaping import printable
    from stepscope.views.exports.csv import csv_blocks
    from stepscope.views.terminal.remarks import show_health
    from stepscope.views.terminal.screen import Screen

    for block in csv_blocks(result.frame):
        if sys.stdout.isatty():
            block = "\n".join(map(printable, block.split("\n")))
        sys.stdout.write(block)
    sys.stdout.flush()
    show_health(Screen(sys.stderr), result.health)
