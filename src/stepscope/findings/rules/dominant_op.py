"""One op, or one type of op, that takes most of the time."""

import re
from collections.abc import Iterator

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
    ops = [
        op
        for op in time.ops
        if op.total_ns and not op.pipeline and not re.match(INPUT_OPS, op.op_type or "")
    ]
    all_ns = _total(ops)
    if all_ns <= _LEAST_STEP_SHARE * sum(step.duration_ns for step in time.steps):
        return
    by_type: dict[str | None, list[OpTime]] = {}
    for op in ops:
        by_type.setdefault(op.op_type, []).append(op)
    alike = max(by_type.values(), key=_total)
    if _total(ops[:1]) >= _OP_SHARE * all_ns:
        chosen, subject, verb = ops[:1], ops[0].name, "takes"
    elif alike[0].op_type and _total(alike) >= _TYPE_SHARE * all_ns:
        chosen, subject, verb = alike, alike[0].op_type, "ops take"
    else:
        return
    standing, advice = _standing(chosen, breakdown.duration_ns)
    runs = plural(sum(op.count for op in chosen), "execution")
    yield Finding(
        kind="dominant_op",
        severity="info",
        title=f"{subject} {verb} {format_share(_total(chosen) / all_ns)} of the compute time",
        evidence=(
            f"That is {format_ns(_total(chosen) / len(time.steps))} a step, from {runs} in "
            f"{plural(len(time.steps), 'step')}. {standing}"
        ).strip(),
        advice=advice,
        subjects=(subject,),
        area="time",
        weight=0.01,
    )


def _total(ops: list[OpTime]) -> int:
    return sum(op.total_ns or 0 for op in ops)


def _standing(ops: list[OpTime], step_ns: int) -> tuple[str, str]:
    """Whether the time matters to the step, and what follows."""
    advice = "See what a change would gain with `stepscope time --speedup 'GLOB=2'`."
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
