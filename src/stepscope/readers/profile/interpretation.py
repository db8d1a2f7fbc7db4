"""The planes of one profile as a capture."""

import re
from collections.abc import Sequence

import polars as pl

from stepscope.capture.data import CaptureData
from stepscope.capture.health import Health
from stepscope.capture.table import Text, matches
from stepscope.capture.tables.timing import OPS, SPANS, STEPS, TIME, TRACED_DEVICES
from stepscope.readers.executions import (
    no_gpu_events,
    text,
    with_calls_opened,
    with_kernels_grouped,
)
from stepscope.readers.profile.device import device_name, device_ops, joined_to_launches
from stepscope.readers.profile.events import EVENT_SCHEMA, HOST_STATS, Plane
from stepscope.readers.profile.host import HOST_DEVICE, host_ops
from stepscope.readers.profile.spans import END, function_calls, host_spans
from stepscope.readers.profile.steps import as_steps, find_steps, step_at
from stepscope.units import plural

_ACCELERATOR = r"/device:[A-Z_]*[GTXN]PU:\d+$"
_EMPTY = (
    "The profile has no op and no function call. The profiler must be started before the steps, "
    "in the process that runs them."
)
_WORKING_COLUMNS = OPS.schema | {"module": Text, "run": pl.Int64(), "correlation_id": pl.Int64()}


def interpret(planes: Sequence[Plane], source: str, origin_ns: int, rank: int) -> CaptureData:
    """`origin_ns` is the Unix time from which the planes' times count, or 0."""
    host = _as_one_host([plane for plane in planes if not plane.is_device])
    devices = [plane for plane in planes if re.search(_ACCELERATOR, plane.name)]
    ops = _executions(host, devices)
    calls = function_calls(host.events)
    device_steps = pl.concat(
        [plane.events.filter(pl.col("lane") == "Steps").select(*EVENT_SCHEMA) for plane in devices]
        or [host.events.clear()]
    )
    if ops.is_empty() and calls.is_empty() and not host.events["step_num"].count():
        if not host.events["role"].eq("memory").any():
            return CaptureData(health=(Health(source, "warning", "empty_profile", _EMPTY),))
        return CaptureData()
    steps, op_steps = find_steps(host.events, calls, device_steps, ops)
    spans = host_spans(host.events, calls, ops)
    earliest = min(
        steps["start_ns"][0],
        calls["start_ns"][0] if len(steps) == len(calls) else steps["start_ns"][0],
    )
    span_steps = step_at(
        spans["start_ns"].to_numpy(), earliest, steps.select(END).to_series().to_numpy()
    )
    clocks = pl.col("start_ns", "ready_ns", "enclosing_ns") + origin_ns
    start = pl.col("start_ns") + origin_ns
    return CaptureData(
        {
            STEPS: steps.with_columns(start, source=pl.lit(source)),
            OPS: ops.with_columns(clocks, op_steps),
            SPANS: spans.with_columns(start, as_steps(span_steps), device=text(HOST_DEVICE)),
            TRACED_DEVICES: pl.DataFrame({"device": [device_name(plane) for plane in devices]}),
        },
        tuple(_health(host, ops, steps, source)),
        ranks={TIME: rank},
    )


def _as_one_host(planes: Sequence[Plane]) -> Plane:
    """Some tracers give Python or the driver a plane of its own."""
    events, ops = (
        [pl.DataFrame(schema=EVENT_SCHEMA | HOST_STATS)],
        [pl.DataFrame(schema=EVENT_SCHEMA | {"shape": Text})],
    )
    for number, plane in enumerate(planes):
        line = pl.col("line") * len(planes) + number
        events.append(plane.events.with_columns(line))
        ops.append(plane.ops.with_columns(line))
    return Plane("host", pl.concat(events), pl.concat(ops))


def _executions(host: Plane, devices: Sequence[Plane]) -> pl.DataFrame:
    blank = pl.DataFrame(schema=_WORKING_COLUMNS)
    ops = host_ops(host)
    if devices:
        on_devices = pl.concat([blank, *map(device_ops, devices)], how="diagonal").drop("ready_ns")
        ops = joined_to_launches(ops, on_devices, host.events)
    return with_kernels_grouped(with_calls_opened(pl.concat([blank, ops], how="diagonal")))


def _health(host: Plane, ops: pl.DataFrame, steps: pl.DataFrame, source: str) -> list[Health]:
    health = []
    if len(steps) == 1 and steps["inferred"][0]:
        message = (
            "No function call or marker repeats, as in eager code, so the whole window counts as "
            "one step. Mark steps with `tf.profiler.experimental.Trace('train', step_num=n, _r=1)`."
        )
        health.append(Health(source, "info", "no_steps", message))
    if unfinished := int(steps["duration_ns"][1:].eq(0).sum()) * (steps["duration_ns"][-1] == 0):
        message = (
            f"The profile ended with the work of {plural(unfinished, 'call')} still queued, so "
            "those steps take no time and the median is too low. Wait for the last result "
            "(block_until_ready) before stopping the profiler."
        )
        health.append(Health(source, "warning", "steps_unfinished", message))
    has_gpu_threads = matches(host.events["lane"], r"^tf_(?:gpu_private|GPU_Event)").any()
    if not ops["kernel"].count() and (has_gpu_threads or host.events["correlation_id"].count()):
        health.append(no_gpu_events(source))
    return health + _unknown_gaps(host, ops, source)


def _unknown_gaps(host: Plane, ops: pl.DataFrame, source: str) -> list[Health]:
    """Executed graphs, if any turn up beside the profile, replace this remark with a count."""
    runs_graphs = matches(host.events["tf_function_call"], "nonXla") | (
        host.events["event"] == "SessionRun"
    )
    if not runs_graphs.any() or ops["op_type"].eq("_Arg").any():
        return []
    message = (
        "TensorFlow stops tracing an op once it has proved cheap, so {} "
        "`stepscope record` keeps them where the TensorFlow build allows."
    )
    if host.ops.is_empty():
        return [
            Health(source, "warning", "cheap_ops_missing", message.format("no op has an event."))
        ]
    return [Health(source, "info", "cheap_ops_unknown", message.format("some may be missing."))]
