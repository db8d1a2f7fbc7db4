"""What an allocator held at each of a bounded number of moments, by op."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from stepscope.capture.intervals import Ints
from stepscope.memory.replay import held_over
from stepscope.memory.result import Allocator

MOST_MOMENTS = 2000
MOST_LIVE = 25
_LAYERS = 6


@dataclass(frozen=True)
class History:
    """`moments` has `event`, `bytes`, `elapsed_ns`, `step`, and the bytes of all ops as `held`.

    With more `events` than moments, each moment is the highest of its stretch; row `peak` is
    always the peak. `layers` gives the bytes of the ops that ever hold most, at every moment.
    `live` has each `moment`'s largest ops: `op`, `count`, `bytes`, and the `tensor` if all their
    buffers are alike.
    """

    events: int
    peak: int
    moments: pl.DataFrame
    layers: dict[str | None, Ints]
    live: pl.DataFrame


def history_of(allocator: Allocator, most: int = MOST_MOMENTS) -> History | None:
    """None where no events were recorded."""
    if allocator.peak_at is None or allocator.usage.is_empty():
        return None
    levels, peak = allocator.usage["bytes"].to_numpy(), allocator.peak_at.event
    events = _highest(levels, peak, most)
    starts = np.array([step.event for step in allocator.steps], np.int64)
    buffers = _seen_at(events, allocator, starts)
    ops = buffers["op"].unique().sort(nulls_last=True)
    tensors = buffers["tensor"].unique().sort()
    buffers = buffers.with_columns(
        _numbered(buffers["op"], ops), _numbered(buffers["tensor"], tensors)
    )
    live = pl.DataFrame(
        np.concatenate(list(_largest_live(buffers, len(events), len(ops)))),
        ["moment", "op", "count", "bytes", "tensor"],
        orient="row",
    )
    heaviest = (
        live.group_by("op").agg(pl.max("bytes")).sort("bytes", "op", descending=[True, False])
    )

    def held(rows: pl.DataFrame) -> Ints:
        return held_over(len(events), rows["since"], rows["until"], rows["chunk_bytes"])

    times = allocator.usage["time_ns"]
    moments = pl.DataFrame(
        {
            "event": events,
            "bytes": levels[events],
            "elapsed_ns": times.gather(events) - times.drop_nulls().first(),
            "step": np.searchsorted(starts, events, side="right") - 1,
            "held": held(buffers),
        }
    )
    return History(
        events=len(levels),
        peak=int(np.searchsorted(events, peak)),
        moments=moments.with_columns(pl.col("step").replace(-1, None)),
        layers={ops[op]: held(buffers.filter(op=op)) for op in heaviest["op"][:_LAYERS]},
        live=live.with_columns(
            op=ops.gather(live["op"]), tensor=tensors.gather(live["tensor"].replace(-1, None))
        ),
    )


def _highest(levels: Ints, peak: int, most: int) -> Ints:
    edges = np.unique(np.linspace(0, len(levels), most + 1).astype(np.int64))
    return np.array(
        [
            peak if first <= peak < last else first + levels[first:last].argmax()
            for first, last in pairwise(edges)
        ],
        np.int64,
    )


def _seen_at(events: Ints, allocator: Allocator, starts: Ints) -> pl.DataFrame:
    """The buffers that are live at any moment, `since` one of them and `until` another."""
    buffers, end = allocator.buffers, len(allocator.usage)
    allocated = buffers["allocated"].fill_null(0).to_numpy()
    freed = buffers["freed"].fill_null(end).to_numpy()
    if allocator.scope == "step":
        # Each traced step lists the weights anew.
        next_step = np.append(starts, end)[np.searchsorted(starts, allocated, side="right")]
        freed = np.minimum(freed, next_step)
    texts = (pl.col(name).cast(pl.String).fill_null("") for name in ("dtype", "shape"))
    return (
        buffers.with_columns(
            since=np.searchsorted(events, allocated), until=np.searchsorted(events, freed)
        )
        .filter(pl.col("since") < pl.col("until"))
        .select(
            pl.col("op").cast(pl.String),
            "chunk_bytes",
            "since",
            "until",
            tensor=pl.concat_str(texts),
        )
    )


def _numbered(column: pl.Series, values: pl.Series) -> pl.Series:
    return column.replace_strict(values, range(len(values)), return_dtype=pl.Int64).cast(pl.Int64)


def _largest_live(buffers: pl.DataFrame, moments: int, ops: int) -> Iterator[Ints]:
    """For each moment, rows of moment, op, count, bytes and tensor (-1 if they differ).

    Tensor numbers are all alike exactly where they have no variance, which running sums can tell.
    """
    number = pl.col("tensor")
    sums = {"count": pl.lit(1, pl.Int64), "bytes": pl.col("chunk_bytes"), "sum": number}
    sums["squares"] = number * number
    changes = (
        pl.concat(
            buffers.select(
                "op", moment=edge, **{name: sign * value for name, value in sums.items()}
            )
            for edge, sign in (("since", 1), ("until", -1))
        )
        .group_by("moment", "op")
        .sum()
        .sort("moment")
        .to_numpy()
        .astype(np.int64)
    )
    edges = np.searchsorted(changes[:, 0], np.arange(moments + 1))
    state = np.zeros((ops, len(sums)), np.int64)
    for moment, (first, last) in enumerate(pairwise(edges)):
        state[changes[first:last, 1]] += changes[first:last, 2:]
        live = np.flatnonzero(state[:, 0])
        live = live[np.argsort(-state[live, 1], kind="stable")[:MOST_LIVE]]
        count, size, total, squares = state[live].T
        mean = total // count
        tensor = np.where(squares == count * mean * mean, mean, -1)
        yield np.column_stack([np.full(len(live), moment), live, count, size, tensor])
