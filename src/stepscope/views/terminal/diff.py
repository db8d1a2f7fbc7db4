"""`stepscope diff`."""

from collections.abc import Sequence

from stepscope.comparison.diff import DiffResult, Side
from stepscope.comparison.op_times import OpChange
from stepscope.comparison.peaks import PeakChange
from stepscope.comparison.structure import Alteration
from stepscope.units import format_bytes, format_ns
from stepscope.views.diff_labels import (
    PART_TITLES,
    alterations,
    how_changed,
    leaving_out,
    signed_bytes,
    signed_ns,
)
from stepscope.views.memory_labels import bounded_bytes
from stepscope.views.terminal.screen import MORE, Column, Screen, sparkline

_STYLES = {
    "slower": "bold red",
    "faster": "bold green",
    "unchanged": "bold",
    "inconclusive": "bold yellow",
}
_CHART_POINTS = 20


def show_diff(screen: Screen, diff: DiffResult, limit: int) -> None:
    timed = bool(diff.before.steps and diff.after.steps)
    if not timed:
        _show_memory(screen, diff.memory)
        screen.gap()
    verdict = (f"{diff.verdict.capitalize()}. ", _STYLES[diff.verdict])
    screen.paragraph(*[] if timed else ["Step time: "], verdict, diff.reason, indent=0)
    if not timed:
        return
    _show_steps(screen, diff)
    _show_parts(screen, diff)
    if diff.ops:
        screen.heading("Ops", "median time per step; only changes beyond noise")
        show_op_changes(screen, diff.ops, limit)
    elif diff.noise is not None:
        screen.heading("Ops", "none changed beyond noise")
    explained = {op.op_type for op in diff.ops}
    if any(entry.op_type not in explained for entry in diff.op_types):
        screen.heading("Op types", "all ops of a type together")
        show_op_changes(screen, diff.op_types, limit)
    for kind, altered in alterations(diff).items():
        _show_alterations(screen, f"Changed {kind}", altered, limit)
    _show_memory(screen, diff.memory)


def show_op_changes(screen: Screen, ops: Sequence[OpChange], limit: int) -> None:
    shown = ops[: limit or None]
    columns = [Column("Name", "name"), *map(Column, ("Before", "After", "Change"))]
    rows = [
        [
            op.name,
            format_ns(op.before_ns),
            format_ns(op.after_ns),
            signed_ns(op.delta_ns),
            how_changed(op),
        ]
        for op in shown
    ]
    screen.table([*columns, Column("", "word")], rows, len(ops) - len(shown), MORE)


def _show_steps(screen: Screen, diff: DiffResult) -> None:
    sides = (diff.before, diff.after)
    screen.heading("Steps", leaving_out(*sides))
    old, new = map(_chart_points, sides)
    chart = sparkline([*old, *new])
    columns = [Column("", "word"), *map(Column, ("Steps", "Median", "Fastest", "Slowest"))]
    rows = [
        [
            title,
            f"{side.compared:,}",
            *map(format_ns, (side.median_ns, side.min_ns, side.max_ns)),
            line if screen.width >= 70 else "",
        ]
        for title, side, line in zip(
            ("Before", "After"), sides, (chart[: len(old)], chart[len(old) :]), strict=True
        )
    ]
    screen.table([*columns, Column("", "bar")], rows)


def _chart_points(side: Side) -> list[int]:
    times = [ns for step, ns in enumerate(side.step_ns) if step not in side.left_out]
    each = -(-len(times) // _CHART_POINTS)
    return [max(times[first : first + each]) for first in range(0, len(times), each)]


def _show_parts(screen: Screen, diff: DiffResult) -> None:
    if len(diff.parts) < 2:
        return
    screen.heading("Within a step", "medians; these can overlap")
    screen.table(
        [Column("", "word"), *map(Column, ("Before", "After", "Change")), Column("", "word")],
        [
            [
                PART_TITLES[part.name],
                format_ns(part.before_ns),
                format_ns(part.after_ns),
                signed_ns(part.delta_ns),
                part.change,
            ]
            for part in diff.parts
        ],
    )


def _show_alterations(
    screen: Screen, title: str, altered: Sequence[Alteration], limit: int
) -> None:
    screen.heading(title)
    rows = [
        [entry.name, " or ".join(entry.before), " or ".join(entry.after)]
        for entry in altered[: limit or None]
    ]
    columns = [Column("Name", "name"), Column("Before", "prose"), Column("After", "prose")]
    screen.table(columns, rows, len(altered) - len(rows), MORE)


def _show_memory(screen: Screen, peaks: Sequence[PeakChange]) -> None:
    if not peaks:
        return
    screen.heading("Peak memory")
    screen.table(
        [
            Column("Allocator", "name"),
            *map(Column, ("Before", "After", "Change")),
            Column("", "word"),
        ],
        [
            [
                peak.allocator,
                bounded_bytes(peak.before_bytes, peak.before_quality),
                bounded_bytes(peak.after_bytes, peak.after_quality),
                signed_bytes(peak.delta_bytes),
                peak.change,
            ]
            for peak in peaks
        ],
    )
    for peak in peaks:
        if peak.before_leak_bytes or peak.after_leak_bytes:
            screen.paragraph(
                f"Leaks in {peak.allocator}: {_leak(peak.before_leak_bytes)} before, "
                f"{_leak(peak.after_leak_bytes)} after."
            )


def _leak(size: int | None) -> str:
    return "unknown" if size is None else f"{format_bytes(size)} a step" if size else "none"
