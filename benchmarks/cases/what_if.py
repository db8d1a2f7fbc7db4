"""Predictions against really making the change, on graphs of sleeps and of matrix products."""

import json
import statistics
import tempfile
from pathlib import Path

import stepscope
from benchmarks.bench import WORKLOADS, Bench
from benchmarks.bench import run as run_command


def run(bench: Bench) -> None:
    for kind in ("sleeps", "compute"):
        with tempfile.TemporaryDirectory() as folder:
            run_command(bench.tf2, WORKLOADS / "what_if.py", folder, kind)
            outcomes = [_outcome(case) for case in sorted(Path(folder).iterdir())]
        answered = [outcome for outcome in outcomes if outcome]
        errors, naive_errors, in_range = zip(*answered, strict=True)
        predicted = f"{len(answered)} of {len(outcomes)} predicted"
        print(f"  {kind}: {predicted}, {sum(in_range)} re-runs within the range")
        print(f"    {'replay':<26}{_summary(errors)}")
        print(f"    {'subtracting the saving':<26}{_summary(naive_errors)}")


def _outcome(case: Path) -> tuple[float, float, bool] | None:
    """The prediction's error, that of the naive estimate, and whether the range held."""
    change = json.loads((case / "change.json").read_text())
    time = stepscope.load(case / "before").time(speedup={change["op"]: change["factor"]})
    real_ns = stepscope.load(case / "after").time().summary.median_ns
    what_if = time.what_if
    if what_if.predicted_ns is None:
        return None
    op = next(op for op in time.ops if op.name == change["op"])
    naive_ns = what_if.measured_ns - op.total_ns / op.count * (1 - 1 / change["factor"])
    errors = (abs(estimate / real_ns - 1) for estimate in (what_if.predicted_ns, naive_ns))
    return *errors, what_if.low_ns <= real_ns <= what_if.high_ns


def _summary(errors: tuple[float, ...]) -> str:
    return f"median error {statistics.median(errors):5.1%}, worst {max(errors):5.1%}"
