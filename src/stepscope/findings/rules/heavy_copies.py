"""Accelerators that spend longer on copies than on kernels."""

from collections.abc import Iterator

import polars as pl

from stepscope.capture.tables.timing import OPS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.timing import FELT_NS, timed
from stepscope.units import format_bytes, format_ns


def find(evidence: Evidence) -> Iterator[Finding]:
    if not (found := timed(evidence)):
        return
    time, breakdown = found
    accelerators = [device for device in time.devices if device.is_accelerator]
    copies = evidence.capture[OPS].filter(pl.col("kind") == "copy")
    copy_ns, kernel_ns = (
        int(copies["self_ns"].sum()),
        sum(device.kernel_ns or 0 for device in accelerators),
    )
    steps = len(time.steps)
    if copy_ns <= kernel_ns:
        return
    by_type = (
        copies.group_by("op_type")
        .agg(pl.col("self_ns", "bytes").sum())
        .sort("self_ns", "op_type", descending=True)
    )
    parts = ", ".join(
        f"{op_type} {format_ns(ns / steps)}"
        + (f" for {format_bytes(size / steps)}" if size else "")
        for op_type, ns, size in by_type.head(3).iter_rows()
    )
    yield Finding(
        kind="heavy_copies",
        severity="warning" if copy_ns / steps >= FELT_NS else "info",
        title="Copies take longer than the kernels they feed",
        evidence=(
            f"A step has {format_ns(copy_ns / steps)} of copies and "
            f"{format_ns(kernel_ns / steps)} of kernels: {parts}."
        ),
        advice=(
            "Keep data on the device between steps, fetch only the results that you need, send "
            "inputs in a narrow type such as uint8, and look for ops that fall back to the CPU."
        ),
        subjects=tuple(by_type["op_type"].head(3)),
        area="time",
        weight=max(min(copy_ns / steps / breakdown.duration_ns, 1), 0.15),
    )
