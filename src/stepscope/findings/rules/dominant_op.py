"""One op, or one type of op, that takes most of the time."""

from collections.abc import Iterator

import polars as pl

from stepscope.capture.table import matches
from stepscope.capture.tables.timing import INPUT_OPS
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
    waits = matches(pl.Series([op.op_type for op in time.ops], dtype=pl.String), INPUT_OPS)
    ops = [
        op
        for op, waiting in zip(time.ops, waits, strict=True)
        if op.total_ns and not op.pipeline and not waiting
    ]
    all_ns = sum(op.total_ns or 0 for op in ops)
    if all_ns <= _LEAST_STEP_SHARE * sum(step.duration_ns for step in time.steps):
        return
    by_type: dict[str | None, list[OpTime]] = {}
    for op in ops:
        by_type.setdefault(op.op_type, []).append(op)
    alike = max(by_type.values(), key=lambda group: sum(op.total_ns or 0 for op in group))
    if (ops[0].total_ns or 0) >= _OP_SHARE * all_ns:
        chosen, what = ops[:1], f"{ops[0].name} takes"
    elif alike[0].op_type and sum(op.total_ns or 0 for op in alike) >= _TYPE_SHARE * all_ns:
        chosen, what = alike, f"{alike[0].op_type} ops take"
    else:
        return
    total_ns, path_ns = (
        sum(op.total_ns or 0 for op in chosen),
        sum(op.path_ns or 0 for op in chosen),
    )
    runs = f"{format_ns(total_ns / len(time.steps))} a step, in {plural(sum(op.count for op in chosen), 'execution')} over {plural(len(time.steps), 'step')}."
    slack_ns = min((op.slack_ns for op in chosen if op.slack_ns is not None), default=None)
    if path_ns or not slack_ns:
        standing = (
            f" {format_share(path_ns / breakdown.duration_ns)} of the median step is spent on it along the critical path."
            if path_ns
            else ""
        )
        advice = ""
    else:
        standing = f" But it is off the critical path, with {format_ns(slack_ns)} of slack."
        advice = "Speeding it up gains nothing, unless other ops are waiting for its thread."
    yield Finding(
        kind="dominant_op",
        severity="info",
        title=f"{what} {format_share(total_ns / all_ns)} of the compute time",
        evidence=runs + standing,
        advice=advice or "See what a change would gain with `stepscope time --speedup 'NAME=2'`.",
        subjects=(chosen[0].name,) if len(chosen) == 1 else (chosen[0].op_type or "",),
        area="time",
        weight=0.01,
    )
