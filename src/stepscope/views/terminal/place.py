"""A placement, or the reason that there is none."""

from collections.abc import Iterator, Sequence

from stepscope.findings.finding import Finding
from stepscope.graph.device_names import short_name
from stepscope.placement.copies import Copy
from stepscope.placement.fallbacks import Fallback
from stepscope.placement.place import PlaceResult
from stepscope.placement.refusal import PlacementError
from stepscope.placement.why import Why
from stepscope.units import format_bytes, plural
from stepscope.views.terminal.remarks import show_findings
from stepscope.views.terminal.screen import MORE, Column, Screen


def show_placement(screen: Screen, result: PlaceResult, limit: int, nodes: bool) -> None:
    errors = [result.error] if result.error else result.function_errors
    show_findings(screen, map(_as_finding, errors))
    if result.soft_would_place is not None:
        screen.gap()
        screen.paragraph(
            "With soft placement, TensorFlow 2's default, this is placed without error: see --soft."
            if result.soft_would_place
            else "Soft placement does not cure this.",
            indent=0,
        )
    if result.why:
        _show_why(screen, result.why)
    elif result.placement is not None:
        _show_summary(screen, result)
        _show_fallbacks(screen, result.fallbacks, limit)
        _show_copies(screen, result.copies, limit)
    if nodes:
        _show_nodes(screen, result)


def _as_finding(error: PlacementError) -> Finding:
    return Finding(
        kind=error.kind,
        severity="error",
        title=error.title,
        evidence=(f"In function {error.function}. " if error.function else "") + error.explanation,
        advice=error.advice,
        area="devices",
    )


def _show_why(screen: Screen, why: Why) -> None:
    outcome = f"runs on {short_name(why.device)}" if why.device else "is not placed"
    screen.heading(f"{why.node} {outcome}", f"in {why.function}" if why.function else "")
    for number, reason in enumerate(why.reasons, 1):
        screen.paragraph((f"{number}. ", "dim"), reason, hang=len(f"{number}. "))


def _show_summary(screen: Screen, result: PlaceResult) -> None:
    total = sum(load.nodes + load.function_nodes for load in result.devices)
    verdict = f"Placed {plural(total, 'node')}"
    if result.fallbacks:
        verdict += f"; {plural(len(result.fallbacks), 'op falls', 'ops fall')} back to the CPU"
    elif result.accelerator and not result.function_errors:
        verdict += "; none falls back to the CPU"
    screen.heading(verdict)
    columns = [Column("Device", "word"), Column("Nodes"), Column("In functions")]
    width = 3 if result.functions else 2
    rows = ([short_name(d.name), f"{d.nodes:,}", f"{d.function_nodes:,}"] for d in result.devices)
    screen.table(columns[:width], (row[:width] for row in rows))


def _show_fallbacks(screen: Screen, fallbacks: Sequence[Fallback], limit: int) -> None:
    alike: dict[str, list[Fallback]] = {}
    # Causes first, then the nodes that they hold, then those that asked for the CPU.
    for fallback in sorted(fallbacks, key=lambda f: (f.blocker is None, f.blocker != f.node)):
        alike.setdefault(fallback.detail, []).append(fallback)
    if alike:
        screen.heading("On the CPU")
        rows = [[group[0].node, f"{len(group):,}", detail] for detail, group in alike.items()]
        shown = rows[: limit or None]
        columns = [Column("First node", "name"), Column("Nodes"), Column("Why", "prose")]
        screen.table(columns, shown, len(rows) - len(shown), MORE)


def _show_copies(screen: Screen, copies: Sequence[Copy], limit: int) -> None:
    caused = sorted((c for c in copies if c.cause == "placement"), key=lambda c: -(c.bytes or 0))
    if caused:
        screen.heading("Copies", "each time that the reader of the tensor runs")
        shown = caused[: limit or None]
        screen.table(
            [
                *(Column("Tensor", "name"), Column("From", "word"), Column("To", "word")),
                *(Column("Type", "word"), Column("Size")),
            ],
            (
                [c.tensor, short_name(c.from_), short_name(c.to), c.dtype, format_bytes(c.bytes)]
                for c in shown
            ),
            len(caused) - len(shown),
            MORE,
        )
    if others := len(copies) - len(caused):
        screen.gap()
        screen.paragraph(
            (
                f"{plural(others, 'copy', 'copies')} within a device, where a kernel "
                "keeps a tensor "
                "(mostly int32) in host memory; --json lists them.",
                "dim",
            )
        )


def _show_nodes(screen: Screen, result: PlaceResult) -> None:
    for title, placement in _bodies(result):
        screen.heading(title)
        rows = ([node, short_name(device)] for node, device in placement)
        screen.table([Column("Node", "name"), Column("Device", "word")], rows)


def _bodies(result: PlaceResult) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    for title, placement in (("Main graph", result.placement), *result.functions.items()):
        if placement:
            yield title, list(placement.items())
