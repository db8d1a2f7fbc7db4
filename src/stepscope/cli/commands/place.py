"""`stepscope place`."""

from typing import Annotated

import typer

from stepscope.cli.model_options import ModelPath, ModelType, RuntimeName, Tags, read_model
from stepscope.cli.options import AsJson, Limit


def register(app: typer.Typer) -> None:
    app.command()(place)


def place(
    model: ModelPath,
    devices: Annotated[
        str, typer.Option("--devices", metavar="SPEC", help="Device names, or a saved device list.")
    ] = "cpu:0,gpu:0",
    runtime: RuntimeName = "tf2.22",
    soft: Annotated[
        bool, typer.Option("--soft", help="Allow soft placement, as TensorFlow 2 does.")
    ] = False,
    default_device: Annotated[
        str | None, typer.Option("--default-device", metavar="NAME", help="Prefer this device.")
    ] = None,
    why: Annotated[
        str | None,
        typer.Option("--why", metavar="NODE", help="Explain one node; NODE@FUNCTION if ambiguous."),
    ] = None,
    nodes: Annotated[bool, typer.Option("--nodes", help="List every node's device.")] = False,
    tags: Tags = None,
    input_type: ModelType = None,
    limit: Limit = 10,
    as_json: AsJson = False,
) -> None:
    """Where will each op run, and why?

    Exits with 1 if TensorFlow could not place the graph.
    """
    from functools import partial

    from stepscope.api.placement import place_on
    from stepscope.cli.answering import answer
    from stepscope.cli.main import EXIT_VERDICT_NO
    from stepscope.readers.runtimes import load_runtime
    from stepscope.views.terminal.place import show_placement

    build = load_runtime(runtime)
    result = place_on(
        read_model(model, tags, input_type), build, devices, soft, default_device, why
    )
    answer(result, as_json, partial(show_placement, limit=limit, nodes=nodes))
    if result.error:
        raise typer.Exit(EXIT_VERDICT_NO)
