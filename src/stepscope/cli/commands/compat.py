"""`stepscope compat`."""

from typing import Annotated

import typer

from stepscope.cli.model_options import ModelPath, ModelType, RuntimeName, Tags, read_model
from stepscope.cli.options import AsJson


def register(app: typer.Typer) -> None:
    app.command()(compat)


def compat(
    model: ModelPath,
    runtime: RuntimeName = "tf2.22",
    devices: Annotated[
        list[str] | None,
        typer.Option(
            "--device",
            metavar="TYPE",
            help="A device type whose kernels count; repeatable. CPU and GPU by default.",
        ),
    ] = None,
    tags: Tags = None,
    input_type: ModelType = None,
    as_json: AsJson = False,
) -> None:
    """Will this model load on that TensorFlow?

    Lists every missing op, attribute and kernel at once. Exits with 1 if there is any.
    """
    from stepscope.cli.answering import answer
    from stepscope.cli.main import EXIT_VERDICT_NO
    from stepscope.placement.compat import check_compat
    from stepscope.placement.kernels import device_type_named
    from stepscope.readers.runtimes import load_runtime
    from stepscope.views.terminal.compat import show_compat

    build = load_runtime(runtime)
    types = [device_type_named(build, name) for name in devices or ()]
    result = check_compat(read_model(model, tags, input_type), build, types)
    answer(result, as_json, show_compat)
    if not result.compatible:
        raise typer.Exit(EXIT_VERDICT_NO)
