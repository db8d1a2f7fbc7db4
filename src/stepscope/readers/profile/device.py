"""The kernels and copies of an accelerator, and the host calls that launched them."""

import numpy as np
import polars as pl

from stepscope.capture.intervals import NONE, covered_by_children, enclosing
from stepscope.capture.table import Text, matches
from stepscope.capture.tables.timing import OpKind
from stepscope.readers.executions import copy_type, is_copy, text
from stepscope.readers.profile.events import Plane
from stepscope.readers.profile.hlo import hlo_type

_PLACE = ["lane", "start_ns", "duration_ns"]
# Every other line of a GPU's plane is derived from these, and repeats their time.
_STREAM_LANES = r"^Stream\b"
_TPU_OP_LANES = r"^XLA Ops$"
_DESCRIBED_BY = ["event", "annotation", "tf_op", "hlo_op", "memcpy_details", "edge_name"]


def device_name(plane: Plane) -> str:
    return plane.name[plane.name.index("/device:") :]


def device_ops(plane: Plane) -> pl.DataFrame:
    """Rows for the `ops` table, with the `module` and `run` of XLA's and a `correlation_id`."""
    on_streams = plane.events.filter(matches(plane.events["lane"], _STREAM_LANES))
    ops = _stream_ops(on_streams) if len(on_streams) else _core_ops(plane)
    return ops.with_columns(device=text(device_name(plane)), pipeline=False)


def _stream_ops(events: pl.DataFrame) -> pl.DataFrame:
    event, details = pl.col("event").cast(pl.String), pl.col("memcpy_details").cast(pl.String)
    annotation = pl.coalesce("tf_op", "annotation").cast(pl.String)
    # Of nested annotations, joined by `::`, the last op is the one that launched the kernel.
    op = annotation.str.extract_groups(
        r"(?:^|.*::)(?<name>[^:\s#]+):(?<op_type>[A-Za-z_]\w*)(?:#|::|$)"
    ).struct
    hlo = pl.coalesce(pl.col("hlo_op").cast(pl.String), annotation.str.extract(r"hlo_op=([^,#]+)"))
    # A CUDA graph's kernels are all filed under the graph, but XLA names a kernel after its op.
    hlo = pl.when(hlo.str.starts_with("command_buffer")).then(event).otherwise(hlo)
    moves = details.is_not_null() | is_copy(event)
    direction = copy_type(event)
    edge = pl.col("edge_name").cast(pl.String).str.extract(r"^(edge_\d+_.+)$")
    described = (
        events.select(_DESCRIBED_BY)
        .unique()
        .with_columns(
            name=pl.coalesce(
                pl.when(moves).then(pl.coalesce(edge, hlo, op["name"], direction)),
                hlo,
                op["name"],
                event,
            ).cast(Text),
            op_type=pl.coalesce(
                pl.when(moves).then(direction).cast(Text), hlo_type(hlo), op["op_type"].cast(Text)
            ),
            kind=pl.when(moves).then(pl.lit("copy", OpKind)).otherwise(pl.lit("compute", OpKind)),
            bytes=details.str.extract(r"(?:size|num_bytes):(\d+)").cast(pl.Int64, strict=False),
        )
    )
    ops = events.drop("op_type").join(
        described, on=_DESCRIBED_BY, nulls_equal=True, maintain_order="left"
    )
    return ops.select(
        *_PLACE,
        "name",
        "op_type",
        "kind",
        "bytes",
        "correlation_id",
        self_ns="duration_ns",
        kernel="event",
        shapes="shape",
        module="hlo_module",
    )


def _core_ops(plane: Plane) -> pl.DataFrame:
    """A TPU runs one HLO op at a time. An event's name is the op's whole text."""
    events = plane.events.filter(matches(plane.events["lane"], _TPU_OP_LANES)).sort("start_ns")
    programs = plane.events.filter(pl.col("lane") == "XLA Modules").sort("start_ns")
    programs = programs.select(
        "start_ns",
        module=pl.col("event").cast(pl.String).str.replace(r"\(\d+\)$", "").cast(Text),
        run=pl.int_range(pl.len()),
    )
    in_text = pl.col("event").cast(pl.String).str.extract(r"^%?([^ ]+)").cast(Text)
    name = pl.when(pl.col("op_name").is_not_null()).then("op_name").otherwise(in_text)
    starts = events["start_ns"].to_numpy()
    ends = starts + events["duration_ns"].to_numpy()
    can_enclose = matches(
        events.select(name).to_series(), r"^(?:while|conditional|call)\b"
    ).to_numpy()
    parents = enclosing(starts, ends + np.where(can_enclose, 1, 0), can_enclose)
    return events.join_asof(programs, on="start_ns").select(
        *_PLACE,
        "module",
        "run",
        name=name,
        op_type=pl.coalesce("hlo_category", hlo_type(name)),
        kind=pl.lit("compute", OpKind),
        kernel=name,
        self_ns=(pl.col("duration_ns") - covered_by_children(starts, ends, parents)).clip(0),
        enclosing_ns=pl.Series(starts[parents]).set(pl.Series(parents == NONE), None),
        correlation_id=pl.lit(None, pl.Int64),
    )


def joined_to_launches(
    host: pl.DataFrame, device: pl.DataFrame, host_events: pl.DataFrame
) -> pl.DataFrame:
    """All rows of both, with host time spent on queueing kernels marked as such.

    That is the host event of a TensorFlow op that has kernels or, for XLA, which has no such
    event, the driver call with the kernel's correlation id.
    """
    calls = (
        host_events.drop_nulls("correlation_id")
        .sort("start_ns")
        .unique("correlation_id", keep="first")
    )
    device = device.join(
        calls.select("correlation_id", ready_ns="start_ns"),
        on="correlation_id",
        how="left",
        maintain_order="left",
    )
    kernels = device.filter(pl.col("kind") == "compute")
    targets = kernels.unique(["name", "op_type"], keep="first", maintain_order=True).select(
        "name", "op_type", target="device"
    )
    launches = pl.col("target").is_not_null() & ~pl.col("pipeline")
    host = host.join(
        targets, on=["name", "op_type"], how="left", maintain_order="left"
    ).with_columns(
        kind=pl.when(launches).then(pl.lit("launch", OpKind)).otherwise("kind"),
        device=pl.when(launches).then("target").otherwise("device"),
    )
    driver_calls = (
        kernels.join(host.select("name", "op_type").unique(), on=["name", "op_type"], how="anti")
        .unique("correlation_id", keep="first", maintain_order=True)
        .select("correlation_id", "name", "op_type", "device", "module")
        .join(calls.select("correlation_id", *_PLACE), on="correlation_id")
        .with_columns(
            kind=pl.lit("launch", OpKind), self_ns="duration_ns", pipeline=False, continues=True
        )
    )
    return pl.concat([host.drop("target"), device, driver_calls], how="diagonal")
