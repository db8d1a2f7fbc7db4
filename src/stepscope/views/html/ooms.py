"""Out-of-memory failures, with the map of the pool at each."""

from collections.abc import Sequence

from markupsafe import Markup

from stepscope.memory import wording
from stepscope.memory.address_map import address_map
from stepscope.memory.result import Holder, Oom
from stepscope.units import plural
from stepscope.views.html.page import Panel, figures, tabs
from stepscope.views.html.rendering import render
from stepscope.views.html.tables import Cell, Column, number, share, size, table

_SIZES = {
    "requested_bytes": "Request",
    "limit_bytes": "Limit",
    "in_use_bytes": "In use",
    "free_bytes": "Free",
    "largest_free_bytes": "Largest free block",
}
_MOST_IN_DETAIL = 4
_OPS_COLOURED = 5
_WIDEST_REQUEST = 4


def ooms_panel(ooms: Sequence[Oom]) -> Panel | None:
    if not ooms:
        return None
    telling = sorted(ooms, key=lambda oom: (oom.chunks.is_empty(), not oom.holders, not oom.raised))
    detailed = [oom for oom in telling[:_MOST_IN_DETAIL] if oom.holders] or telling[:1]
    contents = [(_title(oom), _failure(index, oom)) for index, oom in enumerate(detailed)]
    if len(ooms) > 1:
        contents.append((f"All {len(ooms):,} failures", _all(ooms)))
    notes = [plural(len(ooms), "failure") if len(ooms) > 1 else _title(ooms[0])]
    if any(name in oom.approximate for oom in ooms for name in _SIZES):
        notes.append("~ marks a figure that the log rounds")
    return Panel("ooms", "Out of memory", tabs("failure", contents), "; ".join(notes))


def _title(oom: Oom) -> str:
    line = f"line {oom.line:,}" if oom.line else None
    return ", ".join(filter(None, (oom.allocator, line))) or "1 failure"


def _verdict(oom: Oom) -> str:
    return "probably " * oom.verdict_inferred + oom.verdict.replace("_", " ") if oom.verdict else ""


def _failure(index: int, oom: Oom) -> Markup:
    entries = [("Verdict", _verdict(oom).capitalize() or "Unknown")]
    entries += [
        (title, wording.figure(oom, name))
        for name, title in _SIZES.items()
        if getattr(oom, name) is not None
    ]
    columns: list[Column[Holder]] = [
        Column("Largest holders", wording.holder_name, "name"),
        Column(
            "Tensor", lambda holder: wording.tensor(holder.dtype, holder.shape), "word", minor=True
        ),
        Column("Buffers", lambda holder: number(holder.count), minor=True),
        Column("Size", lambda holder: size(holder.bytes)),
        Column("Share", lambda holder: share(holder.bytes, oom.in_use_bytes or 0), "share"),
    ]
    holders = table(f"holders{index}", columns, oom.holders) if oom.holders else Markup()
    return figures(entries) + _map(oom) + holders


def _map(oom: Oom) -> Markup:
    if not (regions := address_map(oom)):
        return Markup()
    largest = max(1, *(region.bytes for region in regions))
    drawn = {stretch.op for region in regions for stretch in region.stretches if stretch.op}
    ops = [op for op in dict.fromkeys(holder.op for holder in oom.holders) if op in drawn]
    return render(
        "address_map",
        oom=oom,
        regions=regions,
        left_out=len(oom.regions) - len(regions),
        scale=min(max(largest, oom.requested_bytes or 0), _WIDEST_REQUEST * largest),
        tones={op: f"series{rank}" for rank, op in enumerate(ops[:_OPS_COLOURED])},
        tensor=wording.tensor(oom.dtype, oom.shape),
    )


def _all(ooms: Sequence[Oom]) -> Markup:
    def figure(name: str) -> Column[Oom]:
        def cell(oom: Oom) -> Cell | None:
            value = getattr(oom, name)
            return None if value is None else Cell(wording.figure(oom, name), value)

        return Column(_SIZES[name], cell)

    columns: list[Column[Oom]] = [
        Column("Op", lambda oom: oom.op, "name"),
        Column("Allocator", lambda oom: oom.allocator, "word"),
        Column("Verdict", _verdict, "word"),
        Column("Line", lambda oom: number(oom.line)),
        *(figure(name) for name in _SIZES if name != "free_bytes"),
    ]
    return table("failures", columns, ooms)
