"""Rules for counting each execution once, which hold whatever the format."""

from collections.abc import Collection

import numpy as np
import polars as pl

from stepscope.capture.health import Health
from stepscope.capture.intervals import NONE, covered_by_children, enclosing
from stepscope.capture.table import Text, matches
from stepscope.capture.tables.timing import INPUT_OPS

_CALL_OPS = (
    r"^(?:(?:Stateful|TPU)?PartitionedCall|(?:Stateless|_)?(?:While|If|Case)|For|SymbolicGradient"
    r"|RemoteCall|MapDefun|BatchFunction|__(?:inference|forward|backward)_.*)$"
)
_COPY_NAMES = r"(?i)^(?:mem(?:cpy|set)(?:[a-z ]|$)|copy(?:host|device)to(?:host|device)$)"


def is_copy(name: pl.Expr) -> pl.Expr:
    """Whether device activity of this name moves or fills memory."""
    return name.str.contains(_COPY_NAMES).fill_null(False)


def copy_type(name: pl.Expr) -> pl.Expr:
    """One spelling for each direction, of the several that tracers have used."""
    text = name.str.to_lowercase()
    direction = pl.when(text.str.contains("memset")).then(pl.lit("Memset"))
    for spellings, standard in {
        "h2d|htod|hosttodevice": "MemcpyH2D",
        "d2h|dtoh|devicetohost": "MemcpyD2H",
        "d2d|dtod|devicetodevice": "MemcpyD2D",
        "p2p|ptop|peer": "MemcpyP2P",
    }.items():
        direction = direction.when(text.str.contains(spellings)).then(pl.lit(standard))  # type: ignore[assignment]
    return direction.otherwise(pl.lit("Memcpy"))


def with_calls_opened(ops: pl.DataFrame, outside_calls: pl.Series | None = None) -> pl.DataFrame:
    """Take from each call's `self_ns` the time of its body, which can run on any thread.

    No record says which call it belongs to, so it goes to the last begun one that spans it,
    unless `outside_calls` marks it as known to belong to none.
    """
    is_call = matches(ops["op_type"], _CALL_OPS).to_numpy()
    if not is_call.any():
        return ops
    on_host = ops.select(pl.col("kernel").is_null() & pl.col("kind").is_in(["compute", "launch"]))
    eligible = on_host.to_series() & ops["enclosing_ns"].is_null()
    starts = ops["start_ns"].to_numpy()
    ends = starts + ops["duration_ns"].to_numpy()
    parents = np.full(len(ops), NONE)
    groups = ops.select("device", "pipeline", row=pl.int_range(pl.len())).filter(eligible)
    for group in groups.partition_by("device", "pipeline"):
        rows = group["row"].to_numpy()
        found = enclosing(starts[rows], ends[rows], is_call[rows])
        parents[rows] = np.where(found == NONE, NONE, rows[found])
    if outside_calls is not None:
        parents[outside_calls.to_numpy()] = NONE
    call_start = pl.Series(starts[parents]).set(pl.Series(parents == NONE), None)
    return ops.with_columns(
        self_ns=(pl.col("self_ns") - covered_by_children(starts, ends, parents)).clip(0),
        enclosing_ns=pl.coalesce("enclosing_ns", call_start),
    )


def with_kernels_grouped(ops: pl.DataFrame) -> pl.DataFrame:
    """Set `continues` on every device kernel but the first of each execution of its op.

    An op ran as often as it was launched or, with no record of that, as often as its rarest
    kernel. Its kernels are shared out evenly among those executions, in order.
    """
    is_kernel = pl.col("kernel").is_not_null() & (pl.col("kind") == "compute")
    if not ops.select(is_kernel.any()).item():
        return ops.with_columns(continues=False)
    op = ["device", "name", "op_type"]
    already = pl.col("continues").fill_null(False)
    counted = ops.with_columns(
        _kernels=is_kernel.sum().over(op),
        _launches=((pl.col("kind") == "launch") & ~already).sum().over(op),
        _alike=pl.when(is_kernel).then(pl.len().over(*op, "kernel")),
        _position=is_kernel.cum_sum().over(op, order_by="start_ns").cast(pl.Int64) - 1,
    )
    runs = (
        pl.when(pl.col("_launches") > 0)
        .then("_launches")
        .otherwise(pl.col("_alike").min().over(op))
    )
    position, kernels = pl.col("_position"), pl.col("_kernels")
    continues = is_kernel & (position * runs // kernels == (position - 1) * runs // kernels)
    return counted.with_columns(continues=continues.fill_null(False) | already).drop("^_.*$")


def input_waits(ops: pl.DataFrame) -> pl.DataFrame:
    """The spans in which an op of the step was fetching its next batch."""
    waits = ops.filter(
        matches(ops["op_type"], INPUT_OPS), ~pl.col("pipeline"), pl.col("kernel").is_null()
    )
    return waits.select("name", "device", "lane", "start_ns", "duration_ns", kind=pl.lit("input"))


def untraced_devices(ops: pl.DataFrame, traced: Collection[str], source: str) -> list[Health]:
    launched = ops.filter(pl.col("kind") == "launch")["device"].unique()
    return [no_gpu_events(source)] if set(launched) - set(traced) else []


def no_gpu_events(source: str) -> Health:
    message = (
        "The run used a GPU, but the trace has no GPU events, so only the host's time is known. "
        "Tracing a GPU needs libcupti on the library path and, for a Session, FULL_TRACE."
    )
    return Health(source, "warning", "no_gpu_events", message)


def text(value: str | None) -> pl.Expr:
    return pl.lit(value, dtype=Text)
