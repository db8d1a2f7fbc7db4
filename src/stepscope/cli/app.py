"""The commands, gathered under one name."""

from typing import Annotated

import typer

from stepscope.members import members_of
from stepscope.version import __version__

_ORDER = [
    *("report", "record", "time", "memory", "diff", "check", "fleet"),
    *("devices", "place", "kernels", "compat", "runtime", "transfer"),
    *("sql", "export", "convert"),
]


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    commands = members_of("stepscope.cli.commands")
    for command in sorted(
        commands, key=lambda module: _ORDER.index(module.__name__.split(".")[-1])
    ):
        command.register(app)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"stepscope {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find out why a TensorFlow step is slow, out of memory or on the wrong device.

    Start with `stepscope record -- python train.py`, or with `stepscope report PATH` for a trace
    or log that you already have.
    """
