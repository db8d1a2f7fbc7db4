"""`stepscope diff -o`."""

from collections.abc import Sequence

from markupsafe import Markup

from stepscope.comparison.diff import DiffResult, PartChange, Side
from stepscope.comparison.op_times import OpChange
from stepscope.comparison.peaks import PeakChange
from stepscope.comparison.step_change import format_change
from stepscope.comparison.structure import Alteration
from stepscope.units import format_ns, format_share
from stepscope.views.diff_labels import (
    PART_TITLES,
    alterations,
    how_changed,
    leaving_out,
    signed_bytes,
    signed_ns,
)
from stepscope.views.html.charts import Bar, bar_chart
from stepscope.views.html.page import Panel, Section, figures, page, section, tabs
from stepscope.views.html.rendering import render
from stepscope.views.html.tables import Cell, Column, duration, size, table
from stepscope.views.memory_labels import bounded_bytes


def diff_page(diff: DiffResult, embedded: bool = False) -> str:
    timed = bool(diff.before.steps and diff.after.steps)
    verdict = _verdict(diff)
    memory = section("memory", "Memory", [_peaks(diff.memory)])
    sections = [verdict, _time(diff), _structure(diff), memory] if timed else [memory, verdict]
    facts = [f"Before: {diff.before.name}", f"After: {diff.after.name}"]
    return page("What changed", sections, diff.health, facts, embedded)


def _verdict(diff: DiffResult) -> Section:
    entries = []
    if diff.before.median_ns is not None and diff.after.median_ns is not None:
        entries += [
            ("Median before", format_ns(diff.before.median_ns)),
            ("Median after", format_ns(diff.after.median_ns)),
            ("Change", format_change(diff.before.median_ns, diff.after.median_ns)),
        ]
    if diff.noise is not None:
        entries.append(("Least that would show", format_share(diff.noise)))
    content = render("verdict", diff=diff, figures=figures(entries) if entries else "")
    return section("verdict", "Verdict", [Panel("reason", "", content)])


def _time(diff: DiffResult) -> Section:
    sides = {"Before": diff.before, "After": diff.after}
    top = max(side.max_ns or 0 for side in sides.values())
    steps = [_steps(title, side, top) for title, side in sides.items()]
    return section("time", "Time", [*steps, _ops(diff), _parts(diff.parts)])


def _steps(title: str, side: Side, top: int) -> Panel | None:
    bars = [
        Bar(str(step), ns, f"Step {step}: {format_ns(ns)}")
        for step, ns in enumerate(side.step_ns)
        if step not in side.left_out
    ]
    if not bars:
        return None
    note = ", ".join(
        filter(None, [f"{side.compared:,} of {side.steps:,} steps", leaving_out(side)])
    )
    chart = bar_chart(
        bars, format_ns, top=top, median=side.median_ns, legend=[("median", "Median")]
    )
    return Panel(title.lower(), title, chart, note, half=True)


def _change(text: str, delta: int, largest: int) -> Cell:
    return Cell(text, delta, bar=delta / max(largest, 1))


def _ops(diff: DiffResult) -> Panel | None:
    lists = {"By op": ("ops", diff.ops), "By type": ("types", diff.op_types)}
    contents = [(title, _op_table(name, ops)) for title, (name, ops) in lists.items() if ops]
    if not contents and diff.noise is None:
        return None
    content = tabs("ops", contents) if contents else render("notes", notes=["No op changed."])
    return Panel("ops", "Ops", content, "median time per step; only changes beyond noise")


def _op_table(name: str, ops: Sequence[OpChange]) -> Markup:
    largest = max(abs(op.delta_ns) for op in ops)
    columns: list[Column[OpChange]] = [
        Column("Name", lambda op: op.name, "name"),
        Column("Type", lambda op: op.op_type if name == "ops" else None, "word", minor=True),
        Column("How", how_changed, "word", minor=True),
        Column("Before", lambda op: duration(op.before_ns)),
        Column("After", lambda op: duration(op.after_ns)),
        Column(
            "Change", lambda op: _change(signed_ns(op.delta_ns), op.delta_ns, largest), "change"
        ),
    ]
    return table(name, columns, ops)


def _parts(parts: Sequence[PartChange]) -> Panel | None:
    if len(parts) < 2:
        return None
    largest = max(abs(part.delta_ns) for part in parts)
    columns: list[Column[PartChange]] = [
        Column("Activity", lambda part: PART_TITLES[part.name], "name"),
        Column("Verdict", lambda part: part.change, "word", minor=True),
        Column("Before", lambda part: duration(part.before_ns)),
        Column("After", lambda part: duration(part.after_ns)),
        Column("Change", lambda p: _change(signed_ns(p.delta_ns), p.delta_ns, largest), "change"),
    ]
    content = table("parts", columns, parts)
    return Panel("parts", "Within a step", content, "medians; these can overlap")


def _structure(diff: DiffResult) -> Section:
    columns: list[Column[Alteration]] = [
        Column("Op", lambda entry: entry.name, "name"),
        Column("Before", lambda entry: " or ".join(entry.before), "prose"),
        Column("After", lambda entry: " or ".join(entry.after), "prose"),
    ]
    panels = [
        Panel(f"changed-{kind}", f"Changed {kind}", table(f"changed-{kind}", columns, altered))
        for kind, altered in alterations(diff).items()
    ]
    return section("graph", "Graph", panels)


def _peaks(peaks: Sequence[PeakChange]) -> Panel | None:
    if not peaks:
        return None
    largest = max(abs(peak.delta_bytes or 0) for peak in peaks)

    def change(peak: PeakChange) -> Cell | None:
        if (delta := peak.delta_bytes) is None:
            return None
        return _change(signed_bytes(delta), delta, largest)

    def leak(before: bool) -> Column[PeakChange]:
        return Column(
            f"Leak a step {'before' if before else 'after'}",
            lambda peak: size(peak.before_leak_bytes if before else peak.after_leak_bytes),
        )

    leaks = any(peak.before_leak_bytes or peak.after_leak_bytes for peak in peaks)
    columns: list[Column[PeakChange]] = [
        Column("Allocator", lambda peak: peak.allocator, "name"),
        Column("Verdict", lambda peak: peak.change, "word", minor=True),
        *([leak(before=True), leak(before=False)] if leaks else []),
        Column(
            "Before",
            lambda p: Cell(bounded_bytes(p.before_bytes, p.before_quality), p.before_bytes),
        ),
        Column(
            "After", lambda p: Cell(bounded_bytes(p.after_bytes, p.after_quality), p.after_bytes)
        ),
        Column("Change", change, "change"),
    ]
    return Panel("peaks", "Peak memory", table("peaks", columns, peaks))
