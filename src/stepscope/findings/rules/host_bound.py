"""Steps that mostly pass in the program's own code, between its calls of the framework."""

from collections.abc import Iterator
from statistics import median_low

import polars as pl

from stepscope.capture.intervals import Coverage
from stepscope.capture.tables.timing import OPS, SPANS, STEPS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.timing import FELT_NS, timed
from stepscope.units import format_ns, format_share

# A busy machine alone can stretch a short step's Python to several milliseconds.
_LEAST_NS = 10 * FELT_NS
_THRESHOLDS = [(0.5, _LEAST_NS), (0.25, 3 * _LEAST_NS)]


def find(evidence: Evidence) -> Iterator[Finding]:
    spans, steps = evidence.capture[SPANS], evidence.capture[STEPS][1:]
    if len(steps) < 2 or not spans["kind"].eq("call").any() or not (found := timed(evidence)):
        return
    time, breakdown = found
    if breakdown.host_gap_ns < _LEAST_NS / 2:
        return
    length = pl.col("duration_ns") + pl.col("async_ns").fill_null(0)
    ops = (
        evidence.capture[OPS]
        .lazy()
        .filter(~pl.col("pipeline"))
        .select("start_ns", length)
        .collect()
    )
    active = Coverage.of_rows(pl.concat([ops, spans.select("start_ns", "duration_ns")]))
    starts, durations = steps["start_ns"].to_numpy(), steps["duration_ns"].to_numpy()
    outside_ns = median_low((durations - active.within(starts, starts + durations)).tolist())
    step_ns = median_low(durations.tolist())
    if all(outside_ns < max(share * step_ns, least_ns) for share, least_ns in _THRESHOLDS):
        return
    advice = (
        "Find that code with a Python profiler such as py-spy. If it loads data, do so ahead of "
        "time, in tf.data or a background thread."
    )
    if any(
        entry.op_type == "MakeIterator" and entry.count >= len(steps) for entry in time.op_types
    ):
        advice = (
            "Every step builds a new iterator, as Keras's predict() and fit() do when called in a "
            "loop. Call the model itself, predict_on_batch() or train_on_batch(), or iterate once."
        )
    yield Finding(
        kind="host_bound",
        severity="warning",
        title=f"{format_share(outside_ns / step_ns)} of each step passes outside the model",
        evidence=(
            f"For {format_ns(outside_ns)} of a {format_ns(step_ns)} step no function is being "
            "called and no op runs: the program is preparing a batch, moving arrays, logging or "
            "running a callback."
        ),
        advice=advice,
        area="time",
        weight=outside_ns / step_ns,
    )
