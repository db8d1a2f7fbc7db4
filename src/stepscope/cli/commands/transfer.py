"""`stepscope transfer` and its four commands."""

from typing import Annotated, Literal

import typer

from stepscope.cli.model_options import ModelPath, ModelType, RuntimeName, Tags, read_model
from stepscope.cli.options import AsJson, Limit, Run

RecordPath = Annotated[
    str, typer.Argument(metavar="RECORD", help="A GraphTransferInfo: binary, text or JSON.")
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="SPEC",
        help="An input, such as 'image=float32[1,224,224,3]'; repeatable.",
    ),
]


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (plan, lower, inspect, run):
        group.command()(command)
    app.add_typer(
        group, name="transfer", help="What can be offloaded? Lower it, look at it, check it."
    )


def plan(
    path: ModelPath,
    target: Annotated[
        str,
        typer.Option(
            metavar="T",
            help="hexagon, a device type such as GPU or XLA_GPU_JIT, or a JSON op table.",
        ),
    ],
    runtime: RuntimeName = "tf2.22",
    profile: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CAPTURE", help="Weigh the ops by their time in this run; repeatable."
        ),
    ] = None,
    run: Run = None,
    inputs: Inputs = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option("--output", metavar="NAME", help="Plan only what this needs; repeatable."),
    ] = None,
    additions: Annotated[
        list[str] | None,
        typer.Option("--op", metavar="OP", help="Suppose that the target had this op; repeatable."),
    ] = None,
    tags: Tags = None,
    input_type: ModelType = None,
    limit: Limit = 10,
    as_json: AsJson = False,
) -> None:
    """Which ops keep this model off an accelerator?"""
    from functools import partial

    from stepscope.cli.answering import answer, read_capture
    from stepscope.readers.request import Request
    from stepscope.readers.runtimes import load_runtime
    from stepscope.transfer.plan.planning import plan_offload
    from stepscope.transfer.plan.targets import target_named
    from stepscope.transfer.tensors import parse_feed
    from stepscope.views.terminal.transfer_plan import show_plan

    feeds = [parse_feed(text) for text in inputs or ()]
    chosen = target_named(target, load_runtime(runtime), additions or ())
    model = read_model(path, tags, input_type)
    request = Request(memory=False, shapes=False)
    capture = read_capture(profile, run, None, request) if profile else None
    result = plan_offload(model, chosen, feeds, outputs or (), capture)
    answer(result, as_json, partial(show_plan, limit=limit))


def lower(
    path: Annotated[str, typer.Argument(metavar="GRAPH", help="A frozen GraphDef.")],
    outputs: Annotated[
        list[str], typer.Option("--output", metavar="NAME", help="An output tensor; repeatable.")
    ],
    out: Annotated[str, typer.Option("-o", "--out", metavar="FILE", help="The record to write.")],
    inputs: Inputs = None,
    additions: Annotated[
        list[str] | None,
        typer.Option("--op", metavar="OP=ID", help="An addition to the op table; repeatable."),
    ] = None,
    target: Annotated[
        str, typer.Option(metavar="T", help="hexagon, or a JSON op table with ids.")
    ] = "hexagon",
    allow_lossy: Annotated[
        bool, typer.Option("--allow-lossy", help="Lower even if the result would change.")
    ] = False,
    destination: Annotated[
        Literal["NOP", "HEXAGON"],
        typer.Option(case_sensitive=False, help="The record's field; TensorFlow leaves it NOP."),
    ] = "NOP",
    input_type: ModelType = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """Write the record that TensorFlow 1.15 would hand to a DSP. Exits 1 if there is none."""
    from functools import partial

    from stepscope.atomic import write_atomically
    from stepscope.cli.answering import answer
    from stepscope.proto.encodings import encode
    from stepscope.transfer import lowering
    from stepscope.transfer.op_ids import op_ids_of
    from stepscope.transfer.tensors import parse_feed
    from stepscope.views.terminal.transfer_records import show_lowering

    _refuse_to_overwrite(out, path)
    feeds = [parse_feed(text) for text in inputs or ()]
    op_ids = op_ids_of(target, additions or ())
    model = read_model(path, None, input_type)
    result = lowering.lower(
        model, feeds, outputs, op_ids, allow_lossy=allow_lossy, destination=destination
    )
    if result.record is not None:
        write_atomically(out, encode(result.record, "binary"))
    answer(result, as_json, partial(show_lowering, path=out, limit=limit))
    raise typer.Exit(0 if result.lowered else 1)


def inspect(
    path: RecordPath,
    dot: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the graph for Graphviz; - for standard output."),
    ] = None,
    limit: Limit = 10,
    as_json: AsJson = False,
) -> None:
    """What does this record hold? Exits 1 if it is not valid."""
    from functools import partial

    from stepscope.atomic import write_atomically
    from stepscope.cli.answering import answer
    from stepscope.errors import UsageError
    from stepscope.readers.transfer_records import read_transfer_record
    from stepscope.transfer import inspection
    from stepscope.transfer.record import Record
    from stepscope.views.graphviz import record_as_dot
    from stepscope.views.terminal.transfer_records import show_inspection

    if dot == "-" and as_json:
        raise UsageError("--dot - and --json both need standard output; give --dot a file")
    result = inspection.inspect(Record(*read_transfer_record(path)))
    if dot == "-":
        print(record_as_dot(result), end="")
    else:
        if dot is not None:
            _refuse_to_overwrite(dot, path)
            write_atomically(dot, record_as_dot(result).encode())
        answer(result, as_json, partial(show_inspection, limit=limit))
    raise typer.Exit(0 if result.valid else 1)


def run(
    path: RecordPath,
    inputs: Annotated[
        str | None, typer.Option(metavar="IN.npz", help="An array for each input, by its name.")
    ] = None,
    out: Annotated[
        str | None, typer.Option("-o", "--out", metavar="OUT.npz", help="The outputs to write.")
    ] = None,
    max_memory: Annotated[
        str, typer.Option(metavar="SIZE", help="Refuse a record whose buffers need more.")
    ] = "4GiB",
    as_json: AsJson = False,
) -> None:
    """Compute a record's outputs with NumPy."""
    from functools import partial

    from stepscope.atomic import write_atomically
    from stepscope.cli.answering import answer
    from stepscope.readers.arrays import read_arrays
    from stepscope.readers.transfer_records import read_transfer_record
    from stepscope.transfer import interpreter
    from stepscope.transfer.record import Record
    from stepscope.units import parse_bytes
    from stepscope.views.npz import arrays_as_npz
    from stepscope.views.terminal.transfer_records import show_execution

    if out is not None:
        _refuse_to_overwrite(out, path, inputs)
    record = Record(*read_transfer_record(path))
    interpreter.check_runnable(record, parse_bytes(max_memory))
    arrays = read_arrays(inputs, interpreter.wanted_arrays(record)) if inputs else ({}, "--inputs")
    result = interpreter.run(record, *arrays)
    if out is not None:
        write_atomically(out, arrays_as_npz(result.arrays))
    answer(result, as_json, partial(show_execution, path=out))


def _refuse_to_overwrite(out: str, *inputs: str | None) -> None:
    import os

    from stepscope.errors import UsageError

    if out == "-":
        raise UsageError("-o needs a file, because the answer goes to standard output")
    for path in inputs:
        if path and os.path.isfile(path) and os.path.exists(out) and os.path.samefile(path, out):
            raise UsageError(f"{out} is an input of this command; write to another file")
