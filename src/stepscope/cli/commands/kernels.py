"""`stepscope kernels`."""

from typing import Annotated

import typer

from stepscope.cli.model_options import ModelType, RuntimeName, Tags, read_model
from stepscope.cli.options import AsJson, Limit


def register(app: typer.Typer) -> None:
    app.command()(kernels)


def kernels(
    op: Annotated[
        str | None, typer.Argument(metavar="OP", help="An op, or a pattern such as 'Conv*'.")
    ] = None,
    runtime: RuntimeName = "tf2.22",
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="TYPE", help="Only for this device type; repeatable."),
    ] = None,
    dtype: Annotated[
        str | None, typer.Option("--dtype", metavar="DTYPE", help="Only for this data type.")
    ] = None,
    needed_by: Annotated[
        str | None, typer.Option("--needed-by", metavar="MODEL", help="Only what this model needs.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Also write them as a KernelList: text for .pbtxt, JSON for .json, else binary.",
        ),
    ] = None,
    tags: Tags = None,
    input_type: ModelType = None,
    limit: Limit = 30,
    as_json: AsJson = False,
) -> None:
    """Which kernels exist, and which does this model need?"""
    from functools import partial

    from stepscope.atomic import write_atomically
    from stepscope.cli.answering import answer
    from stepscope.placement.kernels import list_kernels
    from stepscope.proto.encodings import Encoding, encode
    from stepscope.readers.runtimes import load_runtime
    from stepscope.views.terminal.kernels import show_kernels

    build = load_runtime(runtime)
    model = read_model(needed_by, tags, input_type) if needed_by else None
    result = list_kernels(build, op, devices or (), dtype, model)
    if output:
        encodings: dict[str, Encoding] = {"pbtxt": "text", "txt": "text", "json": "json"}
        encoding = encodings.get(output.rpartition(".")[2], "binary")
        write_atomically(output, encode(result.definitions, encoding))
    answer(result, as_json, partial(show_kernels, limit=limit))
