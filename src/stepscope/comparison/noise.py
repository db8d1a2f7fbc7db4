"""Whether two sets of timings differ by more than noise.

Timings are compared as logarithms, since noise grows with the time measured. Three things must
hold for a change: the medians differ by more than a tolerance, for what differs between any two
processes; by more than the spread of the timings explains; and the fast timings moved as well,
because a busy machine only ever adds time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import expm1, inf, log1p, sqrt
from statistics import NormalDist, median, median_low
from typing import Literal, TypeAlias

from stepscope.errors import UsageError

Verdict: TypeAlias = Literal["slower", "faster", "unchanged", "inconclusive"]

FEWEST_TIMINGS = 2
DEFAULT_TOLERANCE = 0.1
_FALSE_ALARMS = 0.01
_SUSPICIOUS = 0.05
# A few timings can agree by luck, so their spread is drawn towards a usual one.
_USUAL_SPREAD = 0.04
_USUAL_WEIGHT = 2
# The steps of a run share its machine's mood, so part of their variance never averages out.
_SHARED_VARIANCE = 0.1
_MEDIAN_VARIANCE = 1.4
_DEVIATION_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Judgement:
    """`noise` is the least change, as a fraction, that these timings could have shown."""

    verdict: Verdict
    noise: float | None


@dataclass(frozen=True)
class Timings:
    """`calm` are the same timings with known stalls taken out."""

    measured: Sequence[float]
    calm: Sequence[float] | None = None


def checked_tolerance(fraction: float) -> float:
    if not 0 <= fraction < inf:
        raise UsageError(f"the tolerance is a fraction such as 0.05, not {fraction!r}")
    return fraction


def judge(before: Timings, after: Timings, tolerance: float, tests: int = 1) -> Judgement:
    """`tests` is how many comparisons are made together; they share one chance of a false alarm."""
    if min(len(before.measured), len(after.measured)) < FEWEST_TIMINGS:
        return Judgement("inconclusive", None)
    calm = [_logs(side.calm or side.measured) for side in (before, after)]
    shift = log1p(median_low(after.measured)) - log1p(median_low(before.measured))
    direction = 1 if shift > 0 else -1
    calm_shift = direction * (median(calm[1]) - median(calm[0]))
    fast_shift = direction * (_fast(calm[1]) - _fast(calm[0]))
    error = sqrt(sum(map(_variance_of_median, calm)))
    freedom = len(calm[0]) + len(calm[1]) - 2 + 2 * _USUAL_WEIGHT
    least = log1p(tolerance)
    decisive = max(least, error * _t_quantile(_FALSE_ALARMS / tests, freedom))
    suspicious = max(least, error * _t_quantile(_SUSPICIOUS / tests, freedom))
    size = min(abs(shift), calm_shift)
    verdict: Verdict = "slower" if shift > 0 else "faster"
    if size <= suspicious or fast_shift <= least / 2:
        verdict = "unchanged"
    elif size <= decisive:
        verdict = "inconclusive"
    return Judgement(verdict, expm1(min(decisive, 50)))


def _logs(timings: Sequence[float]) -> list[float]:
    return sorted(map(log1p, timings))


def _fast(ordered: Sequence[float]) -> float:
    return ordered[len(ordered) // 10]


def _variance_of_median(ordered: Sequence[float]) -> float:
    count, middle = len(ordered), median(ordered)
    # With an odd count, the middle timing's deviation of zero says nothing.
    deviations = sorted(abs(value - middle) for value in ordered)[count % 2 :]
    spread = _DEVIATION_TO_SIGMA * median_low(deviations)
    variance = ((count - 1) * spread**2 + _USUAL_WEIGHT * _USUAL_SPREAD**2) / (
        count - 1 + _USUAL_WEIGHT
    )
    return variance * (_MEDIAN_VARIANCE / count + _SHARED_VARIANCE)


def _t_quantile(chance: float, freedom: int) -> float:
    """What Student's t exceeds, either way, with this chance; good to 2% from six degrees up."""
    z = NormalDist().inv_cdf(1 - chance / 2)
    return sqrt(freedom * expm1(z**2 * (freedom - 1.5) / (freedom - 1) ** 2))
