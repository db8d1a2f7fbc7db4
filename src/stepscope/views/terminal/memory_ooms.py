"""Out-of-memory failures as tables."""

from collections.abc import Sequence
from typing import TypeVar

from stepscope.memory import wording
from stepscope.memory.result import Oom
from stepscope.units import UNKNOWN, format_bytes
from stepscope.views.terminal.screen import MORE, Column, Screen

T = TypeVar("T")
_SIZES = {
    "requested_bytes": "Request",
    "limit_bytes": "Limit",
    "in_use_bytes": "In use",
    "largest_free_bytes": "Largest free",
}


def first(rows: Sequence[T], limit: int) -> Sequence[T]:
    return rows[: limit or None]


def show_ooms(screen: Screen, ooms: Sequence[Oom], limit: int) -> None:
    if not ooms:
        return
    shown = first(ooms, limit)
    rounded = any(name in oom.approximate for oom in shown for name in _SIZES)
    screen.heading("Out of memory", "~ marks a figure that the log rounds" if rounded else "")
    screen.table(
        [Column("Allocator", "name"), *map(Column, _SIZES.values()), Column("Verdict", "prose")],
        (
            [
                oom.allocator or UNKNOWN,
                *(wording.figure(oom, name) for name in _SIZES),
                (oom.verdict or UNKNOWN).replace("_", " ") + ("?" if oom.verdict_inferred else ""),
            ]
            for oom in shown
        ),
        len(ooms) - len(shown),
        MORE,
    )
    telling = min(ooms, key=lambda oom: (not oom.holders, not oom.raised))
    if telling.holders:
        _show_holders(screen, telling, limit)


def _show_holders(screen: Screen, oom: Oom, limit: int) -> None:
    shown = first(oom.holders, limit)
    screen.heading("Largest holders", f"at line {oom.line:,}" if oom.line else "")
    named = any(holder.op for holder in shown)
    names = [Column("Op", "name"), Column("Tensor", "name")] if named else []
    screen.table(
        [*names, Column("Count"), Column("Each"), Column("Size")],
        (
            [
                *[holder.op or wording.UNNAMED, wording.tensor(holder.dtype, holder.shape)] * named,
                f"{holder.count:,}",
                format_bytes(holder.bytes // holder.count),
                format_bytes(holder.bytes),
            ]
            for holder in shown
        ),
        len(oom.holders) - len(shown),
        MORE,
    )
    if not named:
        screen.paragraph(
            ("A dump names no ops; in TensorFlow, `stepscope record --memory` adds them.", "dim")
        )
