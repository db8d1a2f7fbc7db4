"""Where a profile's steps begin and end, with or without markers."""

import re

import numpy as np
import polars as pl

from stepscope.capture.intervals import NONE, Coverage, Ints
from stepscope.capture.table import matches
from stepscope.capture.tables.timing import INPUT_OPS
from stepscope.readers.profile.spans import END, outermost

_BOUNDS = ["label", "start_ns", "duration_ns"]
# JAX counts its runs from a random number, which can be negative. TensorFlow gives them all -1.
_HAS_RUN = pl.col("run") != -1
_EVALUATES = re.compile(r"(?i)(?:^|_)(?:eval|test|val(?:id|_|$))")
_EVALUATION_DISCOUNT = 10


def find_steps(
    events: pl.DataFrame, calls: pl.DataFrame, device_steps: pl.DataFrame, ops: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """Rows for the `steps` table, and the step of each op.

    `device_steps` are the events of the profiler's own Steps lines. A step ends when the last of
    its work does, and the next begins there, so that input fetched between calls is inside it.
    """
    own, function = _host_steps(events, calls, ops)
    on_device = _device_steps(device_steps)
    if own.is_empty() and on_device.is_empty():
        return _without_markers(ops)
    from_device = len(on_device) > 0 and len(own) in (0, len(on_device))
    own = on_device if own.is_empty() else own
    starts, ends = own["start_ns"].to_numpy(), own.select(END).to_series().to_numpy(writable=True)
    owners = _owners(ops, starts, ends, function)
    op_ends = ops.select(END + pl.col("async_ns").fill_null(0)).to_series().to_numpy()
    np.maximum.at(ends, owners[owners != NONE], op_ends[owners != NONE])
    first_start = starts[0]
    if from_device:
        first_start = on_device["start_ns"][0]
        # A single step has no neighbour to share the time after its last kernel with.
        device_ends = on_device.select(END).to_series().to_numpy()
        ends = device_ends if len(ends) == 1 else np.maximum(ends, device_ends)
    ends = np.maximum.accumulate(np.maximum(ends, first_start))
    by_time = step_at(ops["start_ns"].to_numpy(), min(first_start, starts[0]), ends)
    bounds = np.concatenate([[first_start], ends])
    steps = own.select(
        "label",
        step=pl.int_range(pl.len()),
        start_ns=pl.Series(bounds[:-1]),
        duration_ns=pl.Series(np.diff(bounds)),
        inferred=False,
    )
    return steps, as_steps(np.where(owners == NONE, by_time, owners))


def step_at(times: Ints, first_start: int, ends: Ints) -> Ints:
    steps = np.searchsorted(ends, times, side="right")
    return np.where((times < first_start) | (steps == len(ends)), NONE, steps)


def as_steps(numbers: Ints) -> pl.Series:
    return pl.Series("step", numbers, pl.Int32).replace(NONE, None)


def _host_steps(
    events: pl.DataFrame, calls: pl.DataFrame, ops: pl.DataFrame
) -> tuple[pl.DataFrame, str | None]:
    """A step for each call of the step function, widened to any markers around it; and its name."""
    markers = outermost(events.drop_nulls("step_num")).select(
        "start_ns",
        "duration_ns",
        label=pl.format("{} {}", pl.col("event").cast(pl.String), "step_num"),
    )
    marked = markers.select("label", marker_ns="start_ns", marker_end_ns=END)
    calls = calls.join_asof(marked, left_on="start_ns", right_on="marker_ns")
    calls = calls.with_columns(pl.when(pl.col("marker_end_ns") >= END).then(pl.col(marked.columns)))
    function = _step_function(calls, ops, len(markers))
    if function is None:
        return markers.select(_BOUNDS), None
    alone = pl.col("marker_ns").is_not_null() & pl.col("marker_ns").is_unique()
    start = pl.when(alone).then("marker_ns").otherwise("start_ns")
    steps = calls.filter(pl.col("name") == function).select(
        label=pl.when(alone).then("label").otherwise(pl.lit(function)),
        start_ns=start,
        duration_ns=pl.when(alone).then("marker_end_ns").otherwise(END) - start,
    )
    return steps, function


def _step_function(calls: pl.DataFrame, ops: pl.DataFrame, marker_count: int) -> str | None:
    """The repeated function that accounts for most time; with markers, one called once in each."""
    module_ns = dict(
        ops.drop_nulls("module").group_by("module").agg(pl.col("self_ns").sum()).iter_rows()
    )
    functions = calls.group_by("name", maintain_order=True).agg(
        count=pl.len(),
        call_ns=pl.col("duration_ns").sum(),
        marked=pl.col("marker_ns").count(),
        markers=pl.col("marker_ns").drop_nulls().n_unique(),
    )
    if marker_count > 1:
        functions = functions.filter(
            pl.col("marked") == pl.col("markers"), 2 * pl.col("markers") >= marker_count
        )
    elif _is_mostly_eager(calls, ops):
        return None
    ranked = [
        (count > 1, _weight(name, call_ns + module_ns.get(f"jit_{name}", 0)), name)
        for name, count, call_ns in functions.select("name", "count", "call_ns").iter_rows()
    ]
    return max(ranked)[-1] if ranked else None


def _weight(name: str, total_ns: int) -> float:
    """An occasional evaluation can outweigh all the training steps around it."""
    return total_ns / _EVALUATION_DISCOUNT if _EVALUATES.search(name) else total_ns


def _is_mostly_eager(calls: pl.DataFrame, ops: pl.DataFrame) -> bool:
    """An eager loop can call small functions, an optimiser's for one, which are not its steps."""
    in_calls = Coverage.of_rows(calls)
    eager = ops.filter(
        pl.col("lane").is_in(calls["lane"].unique().implode()), pl.col("module").is_null()
    )
    eager = eager.filter(~matches(eager["op_type"], f"{INPUT_OPS}|Iterator|Dataset|Optional"))
    starts = eager["start_ns"].to_numpy()
    outside = eager.filter(pl.Series(in_calls.within(starts, starts + 1) == 0))
    return int(outside["self_ns"].sum()) > in_calls.total


def _device_steps(events: pl.DataFrame) -> pl.DataFrame:
    """Each device has its own line of steps; those of one name are one step."""
    steps = events.group_by("event").agg(
        pl.col("start_ns").min(), duration_ns=END.max() - pl.col("start_ns").min()
    )
    return steps.select("start_ns", "duration_ns", label=pl.col("event").cast(pl.String)).sort(
        "start_ns"
    )


def _owners(ops: pl.DataFrame, starts: Ints, ends: Ints, function: str | None) -> Ints:
    """The step that queued each piece of asynchronous work, which can run long after its call."""
    owners = np.full(len(ops), NONE)
    queued = ops.select(
        "module", "run", "device", "ready_ns", "start_ns", "kernel", row=pl.int_range(pl.len())
    )
    queued = queued.filter(pl.col("kernel").is_not_null() | pl.col("module").is_not_null())
    if queued.is_empty():
        return owners
    program = ["module", "device"]
    queued = queued.with_columns(
        run_ns=pl.when(_HAS_RUN).then(pl.col("start_ns").min().over(*program, "run")),
    ).with_columns(
        queued_ns=pl.coalesce("ready_ns", "run_ns", "start_ns"),
        position=pl.col("run_ns").rank("dense").over(program).cast(pl.Int64).fill_null(0) - 1,
        runs=pl.col("run_ns").drop_nulls().n_unique().over(program).cast(pl.Int64),
    )
    times = queued["queued_ns"].to_numpy()
    latest = np.searchsorted(starts, times, side="right") - 1
    # Each call runs the step's own program once, but a profile that is not fenced by waits opens
    # on runs of earlier calls, and ends before those of its last calls.
    is_own = (pl.col("module") == f"jit_{function}") & pl.col("ready_ns").is_null() & _HAS_RUN
    earlier = pl.max_horizontal(
        (pl.col("position") - pl.col("latest")).max().over(program), pl.col("runs") - len(starts), 0
    )
    queued = queued.with_columns(latest=latest).with_columns(
        position=pl.when(is_own).then((pl.col("position") - earlier).clip(0)).otherwise("position"),
        once_a_step=is_own.fill_null(False) | (pl.col("runs") == len(starts)),
    )
    position = queued["position"].to_numpy()
    # Work queued between calls, such as the copy of a batch, is left to be placed by its time.
    in_most_steps = 2 * pl.col("latest").n_unique().over(program) > len(starts)
    follows_call = pl.col("module").is_not_null() & (in_most_steps | pl.col("once_a_step"))
    of_step_program = queued.select(follows_call).to_series().to_numpy()
    latest = np.where((latest >= 0) & ((times <= ends[latest]) | of_step_program), latest, NONE)
    in_order = queued["once_a_step"].to_numpy() & (position >= 0) & (position <= latest)
    owners[queued["row"].to_numpy()] = np.where(in_order, position, latest)
    return owners


def _without_markers(ops: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """A step for each run of the busiest compiled program or, failing that, one for everything."""
    runs = (
        ops.filter(_HAS_RUN)
        .group_by("module", "device", "run")
        .agg(pl.col("self_ns").sum(), end_ns=END.max())
    )
    busiest = runs.filter(
        pl.col("self_ns").sum().over("module", "device").rank("dense", descending=True) == 1
    )
    last_end = ops.select(END.max()).item()
    ends = np.append(np.unique(busiest["end_ns"].to_numpy())[:-1], last_end).astype(np.int64)
    bounds = np.concatenate([[ops["start_ns"].min()], ends])
    steps = pl.DataFrame({"start_ns": bounds[:-1], "duration_ns": np.diff(bounds)})
    numbers = np.minimum(
        np.searchsorted(ends, ops["start_ns"].to_numpy(), side="right"), len(ends) - 1
    )
    return steps.with_columns(step=pl.int_range(pl.len()), inferred=True), as_steps(numbers)
