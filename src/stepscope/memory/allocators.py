"""What one recording says of one allocator: its peak, what was live then, its steps and leaks."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stepscope.capture.health import Health
from stepscope.memory.leaks import (
    FEWEST_STEPS,
    find_leaks,
    leaks_of_traces,
    unlogged_pile_up,
    window_totals,
)
from stepscope.memory.replay import Replay, replay
from stepscope.memory.result import Allocator, Buffer, Group, Moment, Step, records
from stepscope.memory.steps import step_starts

_OUTLINE_POINTS = 60
_UNSURE_CHUNKS = (
    "The log gives only the requested size of raw buffers, such as copies of NumPy arrays, so the "
    "peak is a lower bound: it may lack their padding."
)
_LARGE_SET_UP = (
    "The log gives no size for the temporaries that made the weights, which may have taken more "
    "than any step, so the peak is a lower bound. `stepscope record --memory` logs them."
)
_UNLOGGED_GROWTH = (
    "Step after step, buffers are made that the log neither describes nor frees, so it cannot rule "
    "out a leak. `stepscope record --memory` names those of eager ops, and a profile those of XLA."
)


def analyse_allocator(
    recordings: pl.DataFrame, events: pl.LazyFrame
) -> tuple[Allocator, list[Health]]:
    """`recordings` are one file's row, or a row for each traced step."""
    told = recordings.sort("coverage", descending=True).row(0, named=True)
    seen: Any = recordings["seen_bytes"].max()
    allocator = Allocator(
        name=told["allocator"],
        peak_bytes=seen,
        peak_quality=None if seen is None else "lower_bound",
        source=told["source"],
        process=told["process"],
        scope=told["scope"],
        limit_bytes=told["limit_bytes"],
        lifetime_peak_bytes=told["lifetime_peak_bytes"],
        unlogged_allocations=told["unlogged"],
    )
    remark, health = told["remark"], []
    played = None if told["coverage"] == "none" else replay(events)
    if played and len(played.usage):
        allocator = _with_peak(_with_steps(allocator, played), played, seen or 0)
        peak = allocator.peak_bytes or 0
        if told["coverage"] == "whole" and played.could_exceed(peak):
            remark = _UNSURE_CHUNKS
        elif told["coverage"] == "whole" and told["unlogged"] and played.set_up_could_exceed(peak):
            remark = _LARGE_SET_UP
        elif told["coverage"] == "whole" and played.levels.max() == peak:
            allocator = replace(allocator, peak_quality="exact")
        starts = np.array([step.event for step in allocator.steps], np.int64)
        has_gaps = told["coverage"] == "partial" and told["unlogged"]
        if has_gaps and allocator.leaks_checked and unlogged_pile_up(played, events, starts):
            allocator = replace(allocator, leaks_checked=False)
            message = f"{allocator.name}: {_UNLOGGED_GROWTH}"
            health.append(Health(allocator.source, "info", "unlogged_growth", message))
    if not remark:
        return allocator, health
    if allocator.peak_bytes is None:
        return allocator, [Health(allocator.source, "warning", "no_peak", remark)]
    code = "peak_is_lower_bound" if allocator.peak_quality == "lower_bound" else "unsized_buffers"
    health.append(Health(allocator.source, "info", code, f"{allocator.name}: {remark}"))
    return allocator, health


def _with_steps(allocator: Allocator, played: Replay) -> Allocator:
    levels = played.levels
    if allocator.scope == "step":
        traces = played.buffers.group_by("step_id").agg(pl.col("allocated").min())
        starts, inferred = traces["allocated"].drop_nulls().sort().to_numpy(), False
    else:
        starts, inferred = step_starts(played.buffers)
    before = _levels_before(played, starts)
    if allocator.scope == "step":
        own_totals = before if played.counted and allocator.peak_bytes is not None else None
        leaks = leaks_of_traces(played.buffers, own_totals, len(starts))
        checked = own_totals is not None and len(starts) >= FEWEST_STEPS - 1
    else:
        checked = len(starts) >= FEWEST_STEPS
        totals = window_totals(played, starts, before) if played.counted else None
        leaks = find_leaks(played.buffers, starts, totals) if checked else []
    peaks = np.maximum.reduceat(levels, starts) if len(starts) else starts
    steps = (
        Step(start_bytes=int(start), peak_bytes=int(peak), event=int(event))
        for start, peak, event in zip(before, peaks, starts, strict=True)
    )
    return replace(
        allocator,
        steps=tuple(steps),
        steps_inferred=inferred,
        leaks=tuple(leaks),
        leaks_checked=checked,
    )


def _levels_before(played: Replay, starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The level as each step begins: that after its first allocation, less the allocation."""
    firsts = played.buffers.filter(pl.col("allocated").is_in(starts.tolist())).sort("allocated")
    taken = firsts.select(pl.col("chunk_bytes") * ~pl.col("op_inferred")).to_series()
    levels: NDArray[np.int64] = played.levels[starts] - taken.to_numpy()
    return levels


def _peak_event(played: Replay) -> int:
    """The first time at the highest level, in a step if that ties with the set-up."""
    levels = played.levels
    highest = np.flatnonzero(levels == levels.max())
    in_steps = played.buffers.filter(
        pl.col("allocated").is_in(pl.Series(highest, dtype=pl.Int32).implode()),
        pl.col("step_id").is_not_null(),
    )
    return int(in_steps["allocated"].sort()[0] if len(in_steps) else highest[0])


def _with_peak(allocator: Allocator, played: Replay, seen: int) -> Allocator:
    levels, times = played.levels, played.usage["time_ns"]
    event = _peak_event(played)
    step = sum(step.event <= event for step in allocator.steps) - 1
    if allocator.scope == "step" and step >= 0:
        # The weights are listed at the very start of a trace, at a level that includes them all.
        position = played.usage["position"]
        event = int(position.search_sorted(position[event], side="right")) - 1
    live = played.live_at(event)
    if allocator.scope == "step" and step >= 0:
        live = live.filter(pl.col("allocated") >= allocator.steps[step].event)
    live = live.sort("chunk_bytes", "allocated", descending=[True, False])
    last = live.filter(pl.col("allocated") == event)
    peak = max(int(levels[event]), seen)
    stretches = np.unique(np.linspace(0, len(levels), _OUTLINE_POINTS, endpoint=False).astype(int))
    return replace(
        with_live_buffers(allocator, live, peak),
        peak_quality="lower_bound",
        peak_at=Moment(
            op=last["op"][0] if len(last) else None,
            step=step if step >= 0 else None,
            line=played.usage["position"][event] if allocator.scope == "run" else None,
            elapsed_ns=None if None in (times[0], times[event]) else times[event] - times[0],
            event=event,
        ),
        final_bytes=int(levels[-1]),
        allocations=played.buffers["allocated"].count(),
        outline=tuple(np.maximum.reduceat(levels, stretches).tolist()),
        usage=played.usage,
        buffers=played.buffers,
    )


def with_live_buffers(allocator: Allocator, live: pl.DataFrame, peak: int) -> Allocator:
    """`live` is in the order of the answer, with the columns of `Buffer`."""
    op = pl.col("op").cast(pl.String)
    return replace(
        allocator,
        peak_bytes=peak,
        unattributed_bytes=max(peak - int(live["chunk_bytes"].sum()), 0),
        live_at_peak=records(Buffer, live.select(field.name for field in fields(Buffer))),
        by_op=_groups(live, op),
        by_scope=_groups(live, _scopes(live)),
    )


def _scopes(live: pl.DataFrame) -> pl.Expr:
    """The name scope that tells ops apart: the first, or more where one wraps all the others."""
    op = pl.col("op").cast(pl.String)
    scope = op.str.extract(r"^([^/]+)/")
    for depth in range(2, 5):
        sizes = live.group_by(scope).agg(pl.col("chunk_bytes").sum()).drop_nulls()["chunk_bytes"]
        if (10 * sizes > sizes.sum()).sum() > 2:
            break
        scope = pl.coalesce(op.str.extract(rf"^((?:[^/]+/){{{depth - 1}}}[^/]+)/"), scope)
    return scope


def _groups(live: pl.DataFrame, name: pl.Expr) -> tuple[Group, ...]:
    def shared(column: str) -> pl.Expr:
        return pl.when(pl.col(column).n_unique() == 1).then(pl.col(column).first()).alias(column)

    groups = (
        live.group_by(name.alias("name"))
        .agg(shared("shape"), shared("dtype"), pl.col("chunk_bytes").sum(), count=pl.len())
        .sort("chunk_bytes", "name", descending=[True, False])
    )
    return records(Group, groups)
