"""Peaks, leaks and failures as tables."""

from collections.abc import Sequence

from stepscope.memory import wording
from stepscope.memory.result import Allocator, Group, MemoryResult
from stepscope.units import format_bytes, format_share
from stepscope.views.memory_labels import (
    SCOPE_TITLES,
    allocator_title,
    leak_name,
    leak_state,
)
from stepscope.views.terminal.memory_ooms import first, show_ooms
from stepscope.views.terminal.screen import MORE, Column, Screen, bar, sparkline

_ALLOCATORS_IN_DETAIL = 2
_LABEL = 11


def show_memory(screen: Screen, result: MemoryResult, limit: int = 10) -> None:
    """`limit` is the most rows of a table; 0 shows every row, and every allocator in detail."""
    show_ooms(screen, result.ooms, limit)
    if result.allocators:
        _show_allocators(screen, result.allocators, limit)
    detailed = [allocator for allocator in result.allocators if allocator.outline]
    for index, allocator in enumerate(detailed):
        if index < _ALLOCATORS_IN_DETAIL or allocator.leaks or not limit:
            _show_allocator(screen, allocator, allocator_title(allocator, result.allocators), limit)


def show_memory_summary(screen: Screen, result: MemoryResult) -> None:
    """A few lines for `report`; none if no allocator is known."""
    if not result.allocators:
        return
    allocator, others = result.allocators[0], len(result.allocators) - 1
    screen.heading("Memory", "`stepscope memory` has the details")
    of_limit = f" of {format_bytes(allocator.limit_bytes)}" if allocator.limit_bytes else ""
    rest = f", the highest of {others + 1} allocators" if others else ""
    screen.paragraph(f"Peak {wording.peak(allocator)}{of_limit} on {allocator.name}{rest}.")
    if allocator.outline:
        _chart(screen, "over time", allocator.outline)


def _show_allocators(screen: Screen, allocators: Sequence[Allocator], limit: int) -> None:
    screen.heading("Allocators")
    shown = first(allocators, limit)
    screen.table(
        [
            Column("Allocator", "name"),
            Column("Peak"),
            Column("Limit"),
            Column("Leaks", "word"),
            Column("From", "word"),
        ],
        (
            [
                allocator_title(allocator, allocators),
                wording.peak(allocator).replace("at least ", "≥ "),
                format_bytes(allocator.limit_bytes),
                leak_state(allocator),
                SCOPE_TITLES[allocator.scope],
            ]
            for allocator in shown
        ),
        len(allocators) - len(shown),
        MORE,
    )


def _show_allocator(screen: Screen, allocator: Allocator, title: str, limit: int) -> None:
    exact = " exactly" if allocator.peak_quality == "exact" else " or more"
    screen.heading(title, f"peak of {allocator.peak_bytes:,} bytes{exact}")
    _chart(screen, "over time", allocator.outline)
    if len(allocator.steps) > 1:
        peaks = [step.peak_bytes for step in allocator.steps]
        inferred = ", inferred" if allocator.steps_inferred else ""
        span = " to ".join(dict.fromkeys(map(format_bytes, (min(peaks), max(peaks)))))
        _chart(screen, "step peaks", peaks, f"{span} in {len(peaks):,} steps{inferred}")
    if (allocator.lifetime_peak_bytes or 0) > (allocator.peak_bytes or 0):
        earlier = format_bytes(allocator.lifetime_peak_bytes)
        screen.paragraph(f"Outside this recording, the allocator reached {earlier}.")
    if allocator.leaks:
        _show_leaks(screen, allocator, limit)
    _show_groups(screen, "Live at the peak, by op", allocator.by_op, allocator, limit)
    scoped = sum(group.chunk_bytes for group in allocator.by_scope if group.name)
    recorded = sum(group.chunk_bytes for group in allocator.by_scope)
    if 2 * scoped > recorded and len(allocator.by_scope) < len(allocator.by_op):
        _show_groups(screen, "By name scope", allocator.by_scope, allocator, limit)


def _chart(screen: Screen, label: str, values: Sequence[int], note: str = "") -> None:
    room = max(screen.width - 2 - _LABEL - (len(note) + 2 if note else 0), 8)
    each = -(-len(values) // room)
    points = [max(values[start : start + each]) for start in range(0, len(values), each)]
    screen.line((label.ljust(_LABEL), "dim"), (sparkline(points), "cyan"), (f"  {note}", "dim"))


def _show_leaks(screen: Screen, allocator: Allocator, limit: int) -> None:
    shown = first(allocator.leaks, limit)
    screen.gap()
    screen.table(
        [Column("Leaking op", "name"), Column("Tensor", "name"), Column("A step"), Column("Held")],
        (
            [
                leak_name(leak),
                wording.tensor(leak.dtype, leak.shape),
                format_bytes(leak.bytes_per_step),
                format_bytes(leak.held_bytes),
            ]
            for leak in shown
        ),
        len(allocator.leaks) - len(shown),
        MORE,
    )


def _show_groups(
    screen: Screen, title: str, groups: Sequence[Group], allocator: Allocator, limit: int
) -> None:
    def row(name: str, tensor: str, count: str, size: int) -> list[str]:
        share = size / (allocator.peak_bytes or 1)
        return [name, tensor, count, format_bytes(size), format_share(share), bar(share, 6)]

    shown = first(groups, limit)
    nameless = wording.UNNAMED if groups is allocator.by_op else "(no scope)"
    rows = [
        row(
            group.name or nameless,
            wording.tensor(group.dtype, group.shape) if group.shape is not None else "",
            f"{group.count:,}",
            group.chunk_bytes,
        )
        for group in shown
    ]
    if allocator.unattributed_bytes:
        rows.append(row("(not in the recording)", "", "", allocator.unattributed_bytes))
    screen.gap()
    columns = [Column(title, "name"), Column("Tensor", "name"), Column("Count"), Column("Size")]
    screen.table(
        [*columns, Column("Share"), Column("", "bar")], rows, len(groups) - len(shown), MORE
    )
