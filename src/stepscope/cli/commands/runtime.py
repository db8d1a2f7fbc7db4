"""`stepscope runtime`."""

import sys
from typing import Annotated

import typer

from stepscope.cli.options import AsJson


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    group.command("list")(list_runtimes)
    group.command()(dump)
    app.add_typer(group, name="runtime", help="Known TensorFlow builds; snapshot your own.")


def list_runtimes(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="Dumps to describe as well.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the runtimes that --runtime takes by name."""
    from stepscope.cli.answering import answer
    from stepscope.graph.runtime_file import BUNDLED
    from stepscope.placement.runtimes import summarise_runtimes
    from stepscope.readers.runtimes import load_runtime
    from stepscope.views.terminal.runtimes import show_runtimes

    answer(
        summarise_runtimes(map(load_runtime, (*BUNDLED, *(files or ())))), as_json, show_runtimes
    )


def dump(
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="FILE", help="JSON; compressed if it ends in .gz."),
    ],
    python: Annotated[
        str | None,
        typer.Option(
            "--python", metavar="EXE", help="The interpreter; stepscope's own by default."
        ),
    ] = None,
    modules: Annotated[
        list[str] | None,
        typer.Option(
            "--import", metavar="MODULE", help="Import this first, for its ops; repeatable."
        ),
    ] = None,
    libraries: Annotated[
        list[str] | None,
        typer.Option(
            "--load-library", metavar="FILE", help="Load this op library first; repeatable."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Save an interpreter's ops and kernels, for --runtime FILE."""
    from stepscope.cli.answering import answer
    from stepscope.placement.runtimes import summarise_runtimes
    from stepscope.placement.snapshot import dump_runtime
    from stepscope.views.terminal.runtimes import show_runtimes

    runtime = dump_runtime(output, python or sys.executable, modules or (), libraries or ())
    answer(summarise_runtimes([runtime]), as_json, show_runtimes)
