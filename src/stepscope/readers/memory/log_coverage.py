"""How much of an allocator's work a memory log shows, judged by the gaps in its ids."""

from typing import Any

import polars as pl

from stepscope.units import plural

LOWEST_SPECIAL_STEP = -6
"""Step ids from this to -1 mean constant folding, kernel construction and the like."""

_RECORD = "`stepscope record --memory -- python SCRIPT`"
_PROFILE = "`stepscope record -- python SCRIPT`"
# An initialiser makes up to about this many temporaries for each weight.
_TEMPORARIES_A_WEIGHT = 12

MIXED = {
    "coverage": "none",
    "remark": "Several processes wrote to this log at once, and their buffers cannot be told "
    f"apart. Give each its own log, as {_RECORD} does.",
}
MKL_REMARK = (
    "mklcpu hides the padding of its chunks and does not count small buffers, so the peak is a "
    "lower bound. Set TF_CPU_ALLOCATOR_USE_BFC=true for an exact one."
)


def coverage_of(own: pl.LazyFrame, allocator: str, compiles: bool, damaged: bool) -> dict[str, Any]:
    """The `coverage`, `remark` and `unlogged` of one allocator's records."""
    count = _count(own)
    unlogged = count["highest"] - count["described"]
    coverage, remark = _judge(count, unlogged, allocator, compiles)
    if damaged and coverage == "whole":
        coverage = "partial"
    return {"coverage": coverage, "remark": remark, "unlogged": unlogged}


def _judge(
    count: dict[str, int], unlogged: int, allocator: str, compiles: bool
) -> tuple[str, str | None]:
    missing = f"{unlogged:,} of {plural(count['highest'], 'allocation')}"
    if not count["highest"]:
        return "none", (
            "The log has no allocation ids, so frees cannot be paired: it was turned on after "
            f"TensorFlow had started. Record with {_RECORD}."
        )
    if compiles and count["in_steps"] <= count["unlogged_later"]:
        return "none", (
            "XLA logs none of its buffers, so peak and leaks cannot be told from this log. A "
            f"profile has them: {_PROFILE}, with TF_CPU_ALLOCATOR_USE_BFC=true on a CPU."
        )
    if count["freed_later"] > 2 * count["by_kernels"]:
        return "none", (
            f"The log lacks {missing}, as eager ops log only their frees, so peak and leaks "
            f"cannot be told from it. Record with {_RECORD}, which makes them log both."
        )
    if allocator == "mklcpu":
        return "partial", MKL_REMARK
    if compiles:
        return "partial", "XLA logs none of its buffers, so the peak is a lower bound."
    if count["without_id"]:
        return "partial", (
            f"{plural(count['without_id'], 'host-side tensor')} had no id and could not be paired, "
            f"so the peak is a lower bound. {_RECORD} gives them ids."
        )
    from_set_up = count["freed_earlier"] <= _TEMPORARIES_A_WEIGHT * (count["older"] + 1)
    if unlogged > count["freed_earlier"] or not from_set_up:
        return "partial", (
            f"The log lacks {missing}, so the peak is a lower bound. Eager ops are the usual "
            f"cause; {_RECORD} makes them log."
        )
    if unlogged:
        return "whole", (
            f"The log gives no size for {plural(unlogged, 'temporary', 'temporaries')} of eager "
            "ops, all freed before the first step. The peak is that of everything else."
        )
    return "whole", None


def _count(own: pl.LazyFrame) -> dict[str, int]:
    """`earlier` and `later` are relative to the first allocation by a kernel."""
    kind, step, buffer = pl.col("kind"), pl.col("step_id"), pl.col("buffer")
    allocates = kind == "allocate"
    by_kernel = allocates & ~step.is_between(LOWEST_SPECIAL_STEP, -1).fill_null(False)
    count = (
        own.select(
            highest=buffer.max(),
            by_kernels=by_kernel.sum(),
            in_steps=(by_kernel & step.is_not_null()).sum(),
            without_id=(allocates & buffer.is_null()).sum(),
            first_line=pl.col("position").filter(by_kernel).min(),
            first_id=buffer.filter(by_kernel).min(),
        )
        .collect()
        .row(0, named=True)
    )
    ids = own.select("kind", "buffer", "position").drop_nulls()
    described = ids.filter(kind.is_in(["allocate", "output"])).select("buffer").unique().collect()
    allocated = ids.filter(allocates).select(buffer.n_unique()).collect().item()
    strays = ids.filter(kind == "free").join(described.lazy(), on="buffer", how="anti").collect()
    earlier = int((strays["position"] < (count["first_line"] or 0)).sum())
    first_id = count["first_id"] or 0
    count = {name: value or 0 for name, value in count.items()}
    return count | {
        "described": len(described),
        "older": len(described) - allocated,
        "freed_earlier": earlier,
        "freed_later": len(strays) - earlier,
        "unlogged_later": count["highest"] - first_id - int((described["buffer"] > first_id).sum()),
    }
