"""The Time section."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from stepscope.timing.result import (
    Breakdown,
    DeviceTime,
    OpTime,
    OpTypeTime,
    PathEntry,
    StepSummary,
    StepTime,
    TimeResult,
    WhatIf,
)
from stepscope.timing.scope_tree import scope_tree
from stepscope.timing.timeline import Timeline
from stepscope.units import format_ns, plural
from stepscope.views.escaping import printable
from stepscope.views.html.charts import Bar, bar_chart
from stepscope.views.html.page import Panel, Section, figures, section, tabs
from stepscope.views.html.rendering import render
from stepscope.views.html.tables import (
    MOST_ROWS,
    Cell,
    Column,
    duration,
    number,
    share,
    size,
    table,
)
from stepscope.views.html.timeline import timeline_panel
from stepscope.views.timing_labels import breakdown_parts, short_device_name

_PART_TONES = ("compute", "launch", "transfer", "thread", "input", "call")
_OUTLIERS = {"warm_up": "warm-up", "slow": "slow"}


def time_section(time: TimeResult, timeline: Timeline | None = None) -> Section:
    """With a timeline, steps and names lead to it."""
    if not time.summary or not time.breakdown:
        return section("time", "Time", [])
    linked = timeline is not None
    panels = [
        _what_if(time.what_if) if time.what_if else None,
        _steps(time.steps, time.summary, linked) if len(time.steps) > 1 else None,
        _breakdown(time.breakdown, half=len(time.steps) > 1),
        timeline_panel(timeline, time.summary) if timeline else None,
        _path(time, time.breakdown, linked),
        _ops(time, linked),
        _scopes(time),
        _devices(time.devices),
    ]
    return section("time", "Time", panels, _step_line(time.summary))


def found_on_timeline(name: str) -> str:
    return f"timeline&find={quote(printable(name), safe='')}"


def _step_line(summary: StepSummary) -> str:
    if summary.count == 1:
        return f"1 step of {format_ns(summary.median_ns)}"
    return f"{plural(summary.count, 'step')}, median {format_ns(summary.median_ns)}"


def _what_if(what_if: WhatIf) -> Panel:
    changes = [f"{glob} {factor:g} times as fast" for glob, factor in what_if.speedups.items()]
    changes += [plural(what_if.threads, "thread")] if what_if.threads else []
    entries = [("Measured", format_ns(what_if.measured_ns))]
    entries.append(("Replayed unchanged", format_ns(what_if.replayed_ns)))
    if what_if.predicted_ns is not None:
        entries.append(("Predicted", format_ns(what_if.predicted_ns)))
        entries.append(("Likely", f"{format_ns(what_if.low_ns)} to {format_ns(what_if.high_ns)}"))
    notes = [f"No prediction. {what_if.declined}"] if what_if.declined else what_if.caveats
    content = figures(entries) + render("notes", notes=notes)
    return Panel("what-if", "What if", content, ", ".join(changes))


def _steps(steps: Sequence[StepTime], summary: StepSummary, linked: bool) -> Panel:
    def bar(step: StepTime) -> Bar:
        lines = [f"Step {step.step}: {format_ns(step.duration_ns)}"]
        lines += [f"{format_ns(step.input_wait_ns)} waiting for input"] * bool(step.input_wait_ns)
        lines += [_OUTLIERS[step.outlier]] if step.outlier else []
        return Bar(
            str(step.step),
            step.duration_ns,
            "\n".join(lines),
            part=step.input_wait_ns or 0,
            tone="outlier" if step.outlier else "",
            link=f"timeline&step={step.step}" if linked else "",
        )

    legend = [("median", "Median")]
    legend += [("input", "Waiting for input")] * any(step.input_wait_ns for step in steps)
    legend += [("outlier", "Warm-up or slow")] * any(step.outlier for step in steps)
    chart = bar_chart(list(map(bar, steps)), format_ns, median=summary.median_ns, legend=legend)
    note = f"from {format_ns(summary.min_ns)} to {format_ns(summary.max_ns)}"
    return Panel("steps", "Step times", chart, note, half=True)


def _breakdown(breakdown: Breakdown, half: bool) -> Panel:
    whole = max(breakdown.duration_ns, 1)
    parts = [
        (title, tone, ns, ns / whole)
        for (title, ns), tone in zip(breakdown_parts(breakdown), _PART_TONES, strict=True)
        if ns >= whole / 1000
    ]
    note = f"{format_ns(breakdown.duration_ns)}, along its critical path"
    content = render("breakdown", parts=parts)
    return Panel("breakdown", f"Where step {breakdown.step} went", content, note, half)


def _name(name: str | None, linked: bool) -> Cell | None:
    return Cell(name, link=found_on_timeline(name) if linked else "") if name else None


def _path(time: TimeResult, breakdown: Breakdown, linked: bool) -> Panel | None:
    if not (path := time.critical_path):
        return None
    several = len(time.devices) > 1
    columns: list[Column[PathEntry]] = [
        Column("Op", lambda entry: _name(entry.name, linked), "name"),
        Column(
            "Type",
            lambda e: (e.op_type or "") + " (launch)" * (e.kind == "launch"),
            "word",
            minor=True,
        ),
        Column(
            "Device", lambda e: short_device_name(e.device) if several else None, "word", minor=True
        ),
        Column("Starts", lambda entry: duration(entry.start_ns), minor=True),
        Column("Takes", lambda entry: duration(entry.duration_ns)),
        Column("Of the step", lambda e: share(e.duration_ns, breakdown.duration_ns), "share"),
    ]
    longest = sorted(path.largest(MOST_ROWS, "duration_ns"), key=lambda entry: -entry.duration_ns)
    content = table("path", columns, longest, total=len(path))
    note = f"the {plural(len(path), 'op')} that step {breakdown.step} waited for, longest first"
    return Panel("path", "Critical path", content, note)


def _ops(time: TimeResult, linked: bool) -> Panel | None:
    if not time.ops:
        return None
    sums: list[Column[Any]] = [
        Column("Count", lambda entry: number(entry.count), minor=True),
        Column("Launch", lambda entry: duration(entry.launch_ns), minor=True),
        Column("Total", lambda entry: duration(entry.total_ns)),
        Column("Share", lambda entry: share(entry.total_ns, time.all_ops_ns), "share"),
    ]
    by_op: list[Column[OpTime]] = [
        Column("Op", lambda op: _name(op.name, linked), "name"),
        Column("Type", lambda op: op.op_type, "word", minor=True),
        Column("Slack", _slack, minor=True),
        *sums,
    ]
    by_type: list[Column[OpTypeTime]] = [
        Column("Type", lambda entry: _name(entry.op_type, linked), "name"),
        *sums,
    ]
    contents: list[tuple[str, Markup]] = [
        ("By op", table("ops", by_op, time.ops)),
        ("By type", table("types", by_type, time.op_types)),
    ]
    note = f"kernel time over {plural(time.steps_covered, 'step')}"
    return Panel("ops", "Ops", tabs("ops", contents), note)


def _slack(op: OpTime) -> Cell | None:
    if op.pipeline:
        return Cell("pipeline", tone="unknown")
    return Cell("on path", 0, tone="critical") if op.slack_ns == 0 else duration(op.slack_ns)


def _scopes(time: TimeResult) -> Panel | None:
    nodes = scope_tree(time.ops)
    if not any(node.depth for node in nodes):
        return None
    content = render(
        "icicle",
        nodes=nodes,
        whole=sum(op.total_ns or 0 for op in time.ops),
        depth=max(node.depth for node in nodes) + 1,
    )
    return Panel("scopes", "Name scopes", content, "op time; each scope lies above its parts")


def _devices(devices: Sequence[DeviceTime]) -> Panel | None:
    if len(devices) < 2 and not any(device.is_accelerator for device in devices):
        return None
    columns: list[Column[DeviceTime]] = [
        Column("Device", lambda device: short_device_name(device.name), "name"),
        Column("Kernels", lambda device: number(device.kernel_count), minor=True),
        Column("Kernel time", lambda device: duration(device.kernel_ns)),
        Column("Launch", lambda device: duration(device.launch_ns or None), minor=True),
        Column("Copies", lambda device: number(device.copy_count or None), minor=True),
        Column("Copy time", lambda device: duration(device.copy_ns or None)),
        Column("Copied", lambda device: size(device.copy_bytes or None), minor=True),
        Column("Busy", lambda device: share(device.utilisation), "share"),
    ]
    return Panel("device-time", "Time by device", table("busy", columns, devices))
