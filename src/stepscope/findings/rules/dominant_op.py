"""One op, or one type of op, that takes most of the time."""

import shlex
from collections.abc import Iterator

import polars as pl

from stepscope.capture.table import matches
from stepscope.capture.tables.timing import INPUT_OPS, OPS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.timing import timed
from stepscope.timing.result import OpTime
from stepscope.units import format_ns, format_share, plural

_OP_SHARE = 0.3
_TYPE_SHARE = 0.5
_LEAST_STEP_SHARE = 0.1


def find(evidence: Evidence) -> Iterator[Finding]:
    if not (found := timed(evidence)):
        return
    time, breakdown = found
    # Compiling, or setting up an epoch, would outweigh the work of many ordinary steps.
    steps = [step for step in time.steps if not step.outlier]
    totals = _totals(evidence.capture[OPS], [step.step for step in steps])
    all_ns = int(totals["ns"].sum())
    if all_ns <= _LEAST_STEP_SHARE * sum(step.duration_ns for step in steps):
        return
    by_type = totals.group_by("op_type", maintain_order=True).agg(pl.col("ns").sum())
    op_type, type_ns = by_type.sort("ns", descending=True, maintain_order=True).row(0)
    if totals["ns"][0] >= _OP_SHARE * all_ns:
        chosen, subject, verb = totals[0], totals["name"][0], "takes"
    elif op_type and type_ns >= _TYPE_SHARE * all_ns:
        chosen, subject, verb = totals.filter(op_type=op_type), op_type, "ops take"
    else:
        return
    keys = set(chosen.select("name", "op_type").iter_rows())
    ops = [op for op in time.ops if (op.name, op.op_type) in keys]
    standing, advice = _standing(ops, breakdown.duration_ns)
    chosen_ns = int(chosen["ns"].sum())
    each_ns = chosen_ns / len(steps)
    side_by_side = ", summed over threads and devices" * (each_ns > breakdown.duration_ns)
    runs = plural(int(chosen["runs"].sum()), "execution")
    runs += f" in {len(steps):,} steps" * (len(steps) > 1)
    cost = f"That is {format_ns(each_ns)} a step{side_by_side}, from {runs}."
    yield Finding(
        kind="dominant_op",
        severity="info",
        title=f"{subject} {verb} {format_share(chosen_ns / all_ns)} of the compute time",
        evidence=f"{cost} {standing}".strip(),
        advice=advice,
        subjects=(subject,),
        area="time",
        weight=0.01,
    )


def _totals(ops: pl.DataFrame, steps: list[int]) -> pl.DataFrame:
    """The model's ops in these steps, heaviest first."""
    totals = (
        ops.lazy()
        .filter(pl.col("kind") == "compute", ~pl.col("pipeline"), pl.col("step").is_in(steps))
        .group_by("name", "op_type")
        .agg(ns=pl.sum("self_ns") + pl.sum("async_ns"), runs=(~pl.col("continues")).sum())
        .collect()
    )
    return totals.filter(~matches(totals["op_type"], INPUT_OPS)).sort(
        "ns", "name", descending=[True, False]
    )


def _standing(ops: list[OpTime], step_ns: int) -> tuple[str, str]:
    """Whether the time matters to the step, and what follows."""
    change = shlex.quote(f"{max(ops, key=lambda op: op.path_ns or 0).name}=2")
    advice = f"See what a change would gain with `stepscope time --speedup {change}`."
    if path_ns := sum(op.path_ns or 0 for op in ops):
        return (
            f"On the critical path it takes {format_share(path_ns / step_ns)} of the step.",
            advice,
        )
    if slack_ns := min((op.slack_ns for op in ops if op.slack_ns is not None), default=0):
        return (
            f"But it is off the critical path, with {format_ns(slack_ns)} of slack.",
            "Leave it: speeding it up gains nothing, unless other ops wait for its thread.",
        )
    return "", advice
