"""`stepscope time`, and its summary in `report`."""

from collections.abc import Sequence
from typing import TypeVar

from stepscope.timing.result import (
    Breakdown,
    OpTime,
    OpTypeTime,
    ScopeTime,
    StepSummary,
    TimeResult,
)
from stepscope.units import UNKNOWN, format_bytes, format_ns, format_share, plural
from stepscope.views.terminal.screen import MORE, Column, Screen, bar, sparkline
from stepscope.views.timing_labels import breakdown_parts, short_device_name

T = TypeVar("T")
_MOST_OUTLIERS = 5
_SUMMARY_ROWS = 3
_LEAST_SUMMARY_SHARE = 0.01


def show_time(screen: Screen, time: TimeResult, limit: int) -> None:
    if not time.summary or not time.breakdown:
        screen.paragraph("The input has no traced step.", indent=0)
        return
    _show_what_if(screen, time)
    _show_steps(screen, time, time.summary)
    _show_breakdown(screen, time.breakdown)
    _show_path(screen, time, limit)
    _show_ops(screen, time, limit)
    _show_totals(
        screen,
        time,
        "Op types",
        [(entry.op_type or UNKNOWN, entry) for entry in time.op_types],
        limit,
    )
    _show_totals(
        screen, time, "Name scopes", [(entry.scope, entry) for entry in time.scopes], limit
    )
    _show_devices(screen, time)


def show_time_summary(screen: Screen, time: TimeResult) -> None:
    if not time.summary or not time.breakdown:
        return
    screen.heading("Time", _step_line(time.summary))
    _breakdown_table(screen, time.breakdown)
    heaviest = [
        entry
        for entry in time.op_types[:_SUMMARY_ROWS]
        if entry.op_type and (_share(time, entry) or 0) >= _LEAST_SUMMARY_SHARE
    ]
    if heaviest:
        listed = ", ".join(
            f"{entry.op_type} {format_share(_share(time, entry))}" for entry in heaviest
        )
        screen.paragraph(("Op time: ", "dim"), listed)
    busy = [device for device in time.devices if device.is_accelerator and device.kernel_count]
    if busy:
        listed = ", ".join(
            f"{short_device_name(device.name)} {format_share(device.utilisation)}"
            for device in busy[:8]
        )
        screen.paragraph(("Busy: ", "dim"), listed)


def _step_line(summary: StepSummary) -> str:
    if summary.count == 1:
        return f"1 step of {format_ns(summary.median_ns)}"
    return (
        f"{plural(summary.count, 'step')}, median {format_ns(summary.median_ns)}, "
        f"from {format_ns(summary.min_ns)} to {format_ns(summary.max_ns)}"
    )


def _show_what_if(screen: Screen, time: TimeResult) -> None:
    if not (what_if := time.what_if):
        return
    changes = [f"{glob} {factor:g} times as fast" for glob, factor in what_if.speedups.items()]
    if what_if.threads:
        changes.append(
            plural(what_if.threads, "thread")
            + (f" (it used {what_if.threads_seen})" if what_if.threads_seen else "")
        )
    screen.heading("What if", ", ".join(changes))
    if what_if.predicted_ns is None:
        screen.paragraph(("No prediction. ", "bold yellow"), what_if.declined or "")
        return
    change = (what_if.predicted_ns - what_if.measured_ns) / max(what_if.measured_ns, 1)
    effect = (
        "no change"
        if abs(change) < 0.005
        else f"{format_share(abs(change))} {'longer' if change > 0 else 'shorter'}"
    )
    screen.paragraph(
        f"{format_ns(what_if.measured_ns)} would become ",
        (format_ns(what_if.predicted_ns), "bold"),
        f" ({effect}), likely {format_ns(what_if.low_ns)} to {format_ns(what_if.high_ns)}.",
    )
    error = format_share(abs(what_if.replay_error))
    check = f"The unchanged step replays in {format_ns(what_if.replayed_ns)}, {error} off."
    screen.paragraph((" ".join([check, *what_if.caveats]), "dim"))


def _show_steps(screen: Screen, time: TimeResult, summary: StepSummary) -> None:
    screen.heading("Steps", _step_line(summary))
    if summary.spread_ns is not None:
        durations = [step.duration_ns for step in time.steps]
        each = -(-len(durations) // (screen.width // 2))
        chart = sparkline(
            [max(durations[first : first + each]) for first in range(0, len(durations), each)]
        )
        screen.line(
            (chart, "cyan"),
            f"  spread {format_ns(summary.spread_ns)}",
            (" between quartiles", "dim"),
        )
    for kind, title in (("warm_up", "Warm-up"), ("slow", "Slow")):
        if outliers := [step for step in time.steps if step.outlier == kind]:
            listed = ", ".join(
                f"step {step.step} ({format_ns(step.duration_ns)})"
                for step in outliers[:_MOST_OUTLIERS]
            )
            more = (
                f" and {len(outliers) - _MOST_OUTLIERS} more"
                if len(outliers) > _MOST_OUTLIERS
                else ""
            )
            screen.paragraph(f"{title}: {listed}{more}")


def _show_breakdown(screen: Screen, breakdown: Breakdown) -> None:
    screen.heading(
        f"Where step {breakdown.step} went",
        f"{format_ns(breakdown.duration_ns)}, along its critical path",
    )
    _breakdown_table(screen, breakdown)


def _breakdown_table(screen: Screen, breakdown: Breakdown) -> None:
    whole = max(breakdown.duration_ns, 1)
    parts = [(title, ns) for title, ns in breakdown_parts(breakdown) if ns >= whole / 1000]
    screen.table(
        [Column("", "word"), Column(""), Column(""), Column("", "bar")],
        [
            (
                title,
                format_ns(ns),
                format_share(ns / whole),
                bar(ns / whole, min(30, screen.width - 42)),
            )
            for title, ns in parts
        ],
    )


def _show_path(screen: Screen, time: TimeResult, limit: int) -> None:
    path = time.critical_path
    if not path:
        return
    longest = path.largest(limit or len(path), by="duration_ns")
    note = plural(len(path), "op") + (
        f"; the {len(longest)} longest, in order" if len(longest) < len(path) else ", in order"
    )
    screen.heading("Critical path", note)
    screen.table(
        [Column("Name", "name"), Column("Type", "name"), Column("Starts"), Column("Takes")],
        [
            (
                entry.name,
                (entry.op_type or UNKNOWN) + (" (launch)" if entry.kind == "launch" else ""),
                format_ns(entry.start_ns),
                format_ns(entry.duration_ns),
            )
            for entry in longest
        ],
    )


def _show_ops(screen: Screen, time: TimeResult, limit: int) -> None:
    screen.heading(
        "Ops",
        "kernel time"
        + (f" over {plural(time.steps_covered, 'step')}" if time.steps_covered > 1 else ""),
    )
    if not time.ops:
        screen.paragraph("None match." if time.all_ops_ns else "The trace has none.")
        return
    rows = [
        [op.name, op.op_type or UNKNOWN, *_sums(time, op), _slack(op)]
        for op in _first(time.ops, limit)
    ]
    columns = [Column("Name", "name"), Column("Type", "name"), *_sum_columns(time), Column("Slack")]
    screen.table(columns, rows, len(time.ops) - len(rows), MORE)


def _show_totals(
    screen: Screen,
    time: TimeResult,
    title: str,
    entries: Sequence[tuple[str, OpTypeTime | ScopeTime]],
    limit: int,
) -> None:
    if not entries:
        return
    screen.heading(title)
    rows = [
        [name, *_sums(time, entry), bar(_share(time, entry))]
        for name, entry in _first(entries, limit)
    ]
    screen.table(
        [Column("Name", "name"), *_sum_columns(time), Column("", "bar")],
        rows,
        len(entries) - len(rows),
    )


def _show_devices(screen: Screen, time: TimeResult) -> None:
    if not time.devices:
        return
    moves = any(device.copy_count or device.launch_ns for device in time.devices)
    columns = [Column("Name", "name"), Column("Kernels"), Column("Time"), Column("Busy")]
    columns += [Column("Launch"), Column("Copies"), Column("Time"), Column("Size")] * moves
    screen.heading("Devices")
    screen.table(
        columns,
        [
            [
                short_device_name(device.name),
                UNKNOWN if device.kernel_count is None else f"{device.kernel_count:,}",
                format_ns(device.kernel_ns),
                format_share(device.utilisation),
                format_ns(device.launch_ns or None),
                f"{device.copy_count:,}",
                format_ns(device.copy_ns or None),
                format_bytes(device.copy_bytes or None),
            ][: len(columns)]
            for device in time.devices
        ],
    )


def _has_launches(time: TimeResult) -> bool:
    return any(device.launch_ns for device in time.devices)


def _sum_columns(time: TimeResult) -> list[Column]:
    return [
        Column("Count"),
        Column("Total"),
        Column("Share"),
        *[Column("Launch")] * _has_launches(time),
    ]


def _sums(time: TimeResult, entry: OpTime | OpTypeTime | ScopeTime) -> list[str]:
    sums = [f"{entry.count:,}", format_ns(entry.total_ns), format_share(_share(time, entry))]
    return sums + [format_ns(entry.launch_ns)] * _has_launches(time)


def _share(time: TimeResult, entry: OpTime | OpTypeTime | ScopeTime) -> float | None:
    return None if entry.total_ns is None else entry.total_ns / max(time.all_ops_ns, 1)


def _slack(op: OpTime) -> str:
    return "pipeline" if op.pipeline else "on path" if op.slack_ns == 0 else format_ns(op.slack_ns)


def _first(entries: Sequence[T], limit: int) -> Sequence[T]:
    return entries[: limit or None]
