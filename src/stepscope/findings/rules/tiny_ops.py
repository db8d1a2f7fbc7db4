"""Steps made of so many small ops that dispatching them costs more than running them."""

from collections.abc import Iterator

import polars as pl

from stepscope.capture.tables.timing import OPS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.timing import FELT_NS, timed
from stepscope.units import format_ns, format_share

_TINY_NS = 10_000
_MANY = 500
_VERY_MANY = 2000
_TINY_SHARE = 0.8


def find(evidence: Evidence) -> Iterator[Finding]:
    if not (found := timed(evidence)):
        return
    _, breakdown = found
    in_step = (
        (pl.col("step") == breakdown.step) & (pl.col("kind") == "compute") & ~pl.col("pipeline")
    )
    ops = evidence.capture[OPS].lazy().filter(in_step).select("op_type", "self_ns").collect()
    tiny = ops.filter(pl.col("self_ns") < _TINY_NS)
    substantial_ns = int(ops["self_ns"].sum()) - int(tiny["self_ns"].sum())
    active_ns = breakdown.duration_ns - breakdown.input_wait_ns - breakdown.transfer_ns
    if len(tiny) < max(_MANY, _TINY_SHARE * len(ops)) or 2 * substantial_ns > active_ns:
        return
    share = (active_ns - substantial_ns) / breakdown.duration_ns
    commonest = (
        tiny["op_type"]
        .drop_nulls()
        .value_counts()
        .sort("count", "op_type", descending=True)
        .head(3)
    )
    is_felt = len(tiny) >= _VERY_MANY and active_ns >= 5 * FELT_NS and share >= 0.5
    listed = ", ".join(f"{op_type} ({count:,})" for op_type, count in commonest.iter_rows())
    yield Finding(
        kind="tiny_ops",
        severity="warning" if is_felt else "info",
        title=f"Many tiny ops: {len(tiny):,} of {len(ops):,} take under {format_ns(_TINY_NS)}",
        evidence=(
            f"Larger ops take {format_ns(substantial_ns)} of the "
            f"{format_ns(breakdown.duration_ns)} step; {format_share(share)} goes to tiny ones and "
            f"to dispatching them, which tracing slows further. Commonest: {listed}."
        ),
        advice="Fuse them with jit_compile=True, replace loops by batched ops, or batch more.",
        subjects=tuple(commonest["op_type"]),
        area="time",
        weight=share,
    )
