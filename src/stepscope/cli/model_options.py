"""Arguments and options of the commands that read a model or a runtime."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from stepscope.graph.model import Model

ModelPath = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A GraphDef, MetaGraph or SavedModel: a file or folder."),
]
ModelType = Annotated[
    str | None,
    typer.Option(
        "--type", metavar="TYPE", help="GraphDef, MetaGraphDef or SavedModel, if not detected."
    ),
]
Tags = Annotated[
    str | None,
    typer.Option("--tags", metavar="A,B", help="Which graph of a SavedModel; serve by default."),
]
RuntimeName = Annotated[
    str,
    typer.Option("--runtime", metavar="R", help="tf2.22, tf1.15, or a file of `runtime dump`."),
]


def read_model(path: str, tags: str | None, input_type: str | None) -> "Model":
    from stepscope.cli.answering import progress_bar
    from stepscope.readers.models import load_model

    wanted = [tag.strip() for tag in tags.split(",")] if tags else None
    with progress_bar() as progress:
        return load_model(path, tags=wanted, input_type=input_type, progress=progress)
