"""A run set against another, or against budgets, for Python."""

from collections.abc import Sequence

from stepscope.api.capture import Capture, load
from stepscope.capture.data import CaptureData
from stepscope.comparison.check import Budgets, CheckResult, check_run
from stepscope.comparison.diff import DiffResult, diff_runs
from stepscope.comparison.noise import DEFAULT_TOLERANCE, checked_tolerance
from stepscope.readers.source import PathLike
from stepscope.units import parse_bytes, parse_ns


def diff(
    before: Capture | PathLike, after: Capture | PathLike, *, tolerance: float = DEFAULT_TOLERANCE
) -> DiffResult:
    """What changed between two runs beyond noise, as `stepscope diff` tells it.

    Each run is a capture or a path. `tolerance` is a fraction of the step time.
    """
    return diff_runs(_data(before), _data(after), checked_tolerance(tolerance))


def check(
    run: Capture | PathLike,
    *,
    max_step_time: str | None = None,
    max_peak_memory: str | int | None = None,
    no_leaks: bool = False,
    baseline: Capture | PathLike | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    allocator: str | Sequence[str] = (),
) -> CheckResult:
    """Whether a run keeps to its budgets. The arguments are the flags of `stepscope check`.

    A time has its unit, as in `"50ms"`; a size is `"2GiB"` or a number of bytes. The result is
    true only if every budget is met. Raises UsageError for a budget that the input cannot decide.
    """
    peak = parse_bytes(max_peak_memory) if isinstance(max_peak_memory, str) else max_peak_memory
    budgets = Budgets(
        step_ns=None if max_step_time is None else parse_ns(str(max_step_time)),
        peak_bytes=peak,
        no_leaks=no_leaks,
        allocators=(allocator,) if isinstance(allocator, str) else allocator,
        has_baseline=baseline is not None,
        tolerance=checked_tolerance(tolerance),
    )
    return check_run(_data(run), budgets, None if baseline is None else _data(baseline))


def _data(run: Capture | PathLike) -> CaptureData:
    return (run if isinstance(run, Capture) else load(run))._data
