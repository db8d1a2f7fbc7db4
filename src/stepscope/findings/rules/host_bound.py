"""Steps that mostly pass in the program's own code, between its calls of the framework."""

from collections.abc import Iterator
from statistics import median_low

import numpy as np
import polars as pl

from stepscope.capture.data import CaptureData
from stepscope.capture.intervals import Coverage
from stepscope.capture.tables.timing import OPS, SPANS, STEPS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.timing import FELT_NS, timed
from stepscope.timing.result import TimeResult
from stepscope.timing.steps import is_eager
from stepscope.units import format_ns, format_share

# A busy machine alone can stretch a short step's Python to several milliseconds.
_LEAST_NS = 10 * FELT_NS
_THRESHOLDS = [(0.5, _LEAST_NS), (0.25, 3 * _LEAST_NS)]
_LEAST_PAUSE_NS = 2 * _LEAST_NS
_LEAST_PAUSES = 4
_PAUSED_SHARE = 1 / 3
_ALIKE = 1.3
_DOING = "the program is preparing a batch, moving arrays, logging or running a callback."


def find(evidence: Evidence) -> Iterator[Finding]:
    if not (found := timed(evidence)):
        return
    time, breakdown = found
    if breakdown.host_gap_ns < _LEAST_NS / 2:
        return
    if is_eager(evidence.capture):
        yield from _regular_pauses(evidence.capture, time)
    elif evidence.capture[SPANS]["kind"].eq("call").any():
        yield from _between_calls(evidence.capture, time)


def _between_calls(capture: CaptureData, time: TimeResult) -> Iterator[Finding]:
    steps = capture[STEPS][1:]
    if len(steps) < 2:
        return
    starts, durations = steps["start_ns"].to_numpy(), steps["duration_ns"].to_numpy()
    outside = durations - _activity(capture).within(starts, starts + durations)
    outside_ns, step_ns = median_low(outside.tolist()), median_low(durations.tolist())
    if any(outside_ns >= max(share * step_ns, least_ns) for share, least_ns in _THRESHOLDS):
        evidence = (
            f"For {format_ns(outside_ns)} of a {format_ns(step_ns)} step no function is being "
            f"called and no op runs: {_DOING}"
        )
        yield _finding(outside_ns / step_ns, "each step", evidence, time)


def _regular_pauses(capture: CaptureData, time: TimeResult) -> Iterator[Finding]:
    """Eager code always has short gaps between its ops, and set-up has long ones of any length."""
    active = _activity(capture)
    gaps = active.starts[1:] - active.ends[:-1]
    pauses = gaps[gaps >= _LEAST_PAUSE_NS]
    if len(pauses) < _LEAST_PAUSES:
        return
    typical = np.median(pauses)
    pauses = pauses[(pauses >= typical / _ALIKE) & (pauses <= typical * _ALIKE)]
    share = int(pauses.sum()) / int(active.ends[-1] - active.starts[0])
    if len(pauses) >= _LEAST_PAUSES and share >= _PAUSED_SHARE:
        evidence = f"{len(pauses):,} times, no op runs for about {format_ns(typical)}: {_DOING}"
        yield _finding(share, "the time", evidence, time)


def _activity(capture: CaptureData) -> Coverage:
    length = pl.col("duration_ns") + pl.col("async_ns").fill_null(0)
    ops = capture[OPS].lazy().filter(~pl.col("pipeline")).select("start_ns", length).collect()
    return Coverage.of_rows(pl.concat([ops, capture[SPANS].select("start_ns", "duration_ns")]))


def _finding(share: float, whole: str, evidence: str, time: TimeResult) -> Finding:
    advice = (
        "Find that code with a Python profiler such as py-spy. If it loads data, do so ahead of "
        "time, in tf.data or a background thread."
    )
    iterators = sum(entry.count for entry in time.op_types if entry.op_type == "MakeIterator")
    if iterators >= max(len(time.steps) - 1, _LEAST_PAUSES):
        advice = (
            "Every step builds a new iterator, as Keras's predict() and fit() do when called in a "
            "loop. Call the model itself, predict_on_batch() or train_on_batch(), or iterate once."
        )
    return Finding(
        kind="host_bound",
        severity="warning",
        title=f"{format_share(share)} of {whole} passes outside the model",
        evidence=evidence,
        advice=advice,
        area="time",
        weight=share,
    )
