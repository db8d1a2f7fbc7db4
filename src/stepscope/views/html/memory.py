"""The Memory section."""

from collections.abc import Sequence

import polars as pl
from markupsafe import Markup

from stepscope.memory import wording
from stepscope.memory.history import History, history_of
from stepscope.memory.result import Allocator, Group, Leak, MemoryResult, MemoryWarning
from stepscope.units import format_bytes
from stepscope.views.html.charts import Bar, bar_chart
from stepscope.views.html.ooms import ooms_panel
from stepscope.views.html.packing import packed
from stepscope.views.html.page import Panel, Section, figures, section, tabs
from stepscope.views.html.rendering import render
from stepscope.views.html.tables import Cell, Column, number, share, size, table
from stepscope.views.memory_labels import SCOPE_TITLES, allocator_title, leak_name, leak_state

_MOST_IN_DETAIL = 16
_MOST_TRENDS = 4


def memory_section(memory: MemoryResult) -> Section:
    allocators = [(allocator_title(each, memory.allocators), each) for each in memory.allocators]
    panels = [
        ooms_panel(memory.ooms),
        _usage(allocators),
        _leaks(allocators),
        _allocators(allocators),
        _warnings(memory.warnings),
    ]
    note = f"peak {wording.peak(allocators[0][1])} on {allocators[0][0]}" if allocators else ""
    return section("memory", "Memory", panels, note)


def _usage(allocators: Sequence[tuple[str, Allocator]]) -> Panel | None:
    known = [
        (title, allocator)
        for title, allocator in allocators
        if allocator.peak_at or any(group.name for group in allocator.by_op)
    ]
    if not known:
        return None
    contents = [
        (title, _allocator(index, allocator))
        for index, (title, allocator) in enumerate(known[:_MOST_IN_DETAIL])
    ]
    note = known[0][0] if len(known) == 1 else "by allocator"
    if len(known) > len(contents):
        note = f"the {len(contents)} highest of {len(known):,} allocators"
    return Panel("usage", "Memory in use", tabs("allocator", contents), note)


def _allocator(index: int, allocator: Allocator) -> Markup:
    """The script replaces the table of the peak with one of the chosen moment."""
    entries = [("Peak", wording.peak(allocator))]
    sizes = {"Limit": allocator.limit_bytes, "At the end": allocator.final_bytes}
    if (allocator.lifetime_peak_bytes or 0) > (allocator.peak_bytes or 0):
        sizes["Peak outside this recording"] = allocator.lifetime_peak_bytes
    entries += [(title, format_bytes(count)) for title, count in sizes.items() if count is not None]
    entries += [("Allocations", f"{allocator.allocations:,}")] if allocator.allocations else []
    columns: list[Column[Group]] = [
        Column("Live at the peak", lambda group: group.name or wording.UNNAMED, "name"),
        Column(
            "Tensor", lambda group: wording.tensor(group.dtype, group.shape), "word", minor=True
        ),
        Column("Buffers", lambda group: number(group.count), minor=True),
        Column("Size", lambda group: size(group.chunk_bytes)),
        Column("Share", lambda group: share(group.chunk_bytes, allocator.peak_bytes or 0), "share"),
    ]
    at_peak = table(f"peak{index}", columns, allocator.by_op[:100], total=len(allocator.by_op))
    history = history_of(allocator)
    if history is None:
        return figures(entries) + at_peak
    return figures(entries) + render(
        "usage", history=history, data=_chart_data(index, allocator, history), at_peak=at_peak
    )


def _chart_data(index: int, allocator: Allocator, history: History) -> dict[str, object]:
    names = pl.Series(list(history.layers), dtype=pl.String)
    layers = {f"layer{rank}": held for rank, held in enumerate(history.layers.values())}
    return {
        "name": f"moment{index or ''}",
        "peak": history.peak,
        "limit": allocator.limit_bytes,
        "events": history.events,
        "tables": {
            "moments": packed(history.moments.with_columns(**layers)),
            "layers": packed(names.to_frame("op")),
            "live": packed(history.live.with_columns(pl.col("op").fill_null(wording.UNNAMED))),
        },
    }


def _leaks(allocators: Sequence[tuple[str, Allocator]]) -> Panel | None:
    leaks = [(title, leak) for title, allocator in allocators for leak in allocator.leaks]
    if not leaks:
        return None
    leaks.sort(key=lambda entry: -entry[1].bytes_per_step)
    columns: list[Column[tuple[str, Leak]]] = [
        Column("Op", lambda entry: leak_name(entry[1]), "name"),
        Column(
            "Tensor",
            lambda entry: wording.tensor(entry[1].dtype, entry[1].shape),
            "word",
            minor=True,
        ),
        Column("Allocator", lambda entry: entry[0], "word", minor=True),
        Column("Steps", lambda entry: number(entry[1].steps), minor=True),
        Column("A step", lambda entry: size(entry[1].bytes_per_step)),
        Column("Held", lambda entry: size(entry[1].held_bytes)),
    ]
    trends = [
        (leak_name(leak), f"+{format_bytes(leak.bytes_per_step)} a step", _trend(leak))
        for _, leak in leaks[:_MOST_TRENDS]
        if len(leak.trend) > 1
    ]
    content = render("multiples", charts=trends) + table("leaks", columns, leaks)
    return Panel("leaks", "Leaks", content, "what an op still holds as each step begins")


def _trend(leak: Leak) -> Markup:
    bars = [
        Bar(str(step), held, f"Step {step}: {format_bytes(held)}")
        for step, held in enumerate(leak.trend)
    ]
    return bar_chart(bars, format_bytes)


def _allocators(allocators: Sequence[tuple[str, Allocator]]) -> Panel | None:
    if not allocators:
        return None
    columns: list[Column[tuple[str, Allocator]]] = [
        Column("Allocator", lambda entry: entry[0], "name"),
        Column("From", lambda entry: SCOPE_TITLES[entry[1].scope], "word", minor=True),
        Column("Leaks", lambda entry: leak_state(entry[1]), "word"),
        Column("Peak", lambda entry: Cell(wording.peak(entry[1]), entry[1].peak_bytes)),
        Column("Limit", lambda entry: size(entry[1].limit_bytes)),
        Column(
            "Used", lambda entry: share(entry[1].peak_bytes, entry[1].limit_bytes or 0), "share"
        ),
    ]
    return Panel("allocators", "Allocators", table("allocators", columns, allocators))


def _warnings(warnings: Sequence[MemoryWarning]) -> Panel | None:
    if not warnings:
        return None
    columns: list[Column[MemoryWarning]] = [
        Column("Message", lambda warning: warning.kind.replace("_", " "), "word"),
        Column("Allocators", lambda warning: ", ".join(warning.allocators), "prose"),
        Column("Count", lambda warning: number(warning.count)),
        Column("Largest", lambda warning: size(warning.largest_bytes)),
    ]
    content = table("warnings", columns, warnings)
    return Panel("memory-warnings", "Warnings in the log", content, "these are not failures")
