"""Functions that are traced or compiled again and again."""

from collections.abc import Iterator

import polars as pl

from stepscope.capture.intervals import Coverage
from stepscope.capture.tables.timing import SPANS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.timing import timed
from stepscope.units import format_ns, format_share, plural


def find(evidence: Evidence) -> Iterator[Finding]:
    spans = evidence.capture[SPANS].filter(pl.col("kind").is_in(["tracing", "compile"]))
    if spans.is_empty() or not (found := timed(evidence)):
        return
    time, _ = found
    all_ns = sum(step.duration_ns for step in time.steps)
    # Every function is traced on its first call, and one that creates variables on its second.
    late = spans.filter(pl.col("step") > 0)
    for (name,), again in late.partition_by("name", as_dict=True).items():
        steps = again["step"].n_unique()
        if steps < 2:
            continue
        lost_ns = Coverage.of_rows(spans.filter(pl.col("name") == name)).total
        share = min(lost_ns / all_ns, 1)
        yield Finding(
            kind="retracing",
            severity="warning",
            title=f"{name} is traced again and again: in {steps} steps after the first",
            evidence=(
                f"Building and compiling its graph took {format_ns(lost_ns)}, "
                f"{format_share(share)} of the time of {plural(len(time.steps), 'step')}."
            ),
            advice=(
                "Pass tensors, not Python numbers or objects; pad inputs to a few shapes or give "
                "an input_signature; and create the function once, outside the loop."
            ),
            subjects=(name,),
            area="time",
            weight=share,
        )
