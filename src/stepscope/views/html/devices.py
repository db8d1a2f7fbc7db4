"""The section on devices and placement."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os.path import basename

from stepscope.findings.evidence import Evidence
from stepscope.graph.device_names import short_name
from stepscope.placement.cpu_work import (
    CpuOp,
    FallbacksResult,
    analyse_fallbacks,
    count_logged_placements,
)
from stepscope.placement.devices import Device, DevicesResult, analyse_devices
from stepscope.placement.logged_errors import LoggedError, diagnose_logged_errors
from stepscope.views.device_labels import memory_limit
from stepscope.views.html.page import Panel, Section, section
from stepscope.views.html.rendering import render
from stepscope.views.html.tables import Cell, Column, duration, number, share, size, table

_GPUS_IN_HALF_A_ROW = 8


def devices_section(evidence: Evidence) -> Section:
    panels = [
        _errors(evidence.of(diagnose_logged_errors)),
        _fallbacks(evidence.of(analyse_fallbacks)),
        _placements(evidence.of(count_logged_placements)),
        *device_panels(evidence.of(analyse_devices)),
    ]
    return section("devices", "Devices", panels, "and what was placed on them")


def device_panels(result: DevicesResult) -> list[Panel]:
    panels = [_list(result), _links(result.gpus)]
    half = all(panels) and len(result.gpus) <= _GPUS_IN_HALF_A_ROW
    return [replace(panel, half=half) for panel in panels if panel]


def _list(result: DevicesResult) -> Panel | None:
    columns: list[Column[Device]] = [
        Column("Device", lambda device: device.spec.short, "word"),
        Column("Model", lambda device: device.model, "word"),
        Column("Compute", lambda device: device.compute_capability, "word"),
        Column("PCI bus", lambda device: device.pci_bus_id, "word"),
        Column("NUMA node", lambda device: number(device.numa_node)),
        Column("Card", lambda device: size(device.card_bytes or None)),
        Column("Memory limit", _limit),
    ]
    notes = []
    if missing := result.no_gpu:
        cause = "the input does not say why" if missing.reason == "unknown" else missing.reason
        details = "; ".join((*missing.details, *missing.missing_libraries))
        notes.append(f"No GPU: {cause.replace('_', ' ')}" + (f" ({details})." if details else "."))
    if not result.devices and not notes:
        return None
    content = render("notes", notes=notes)
    if result.devices:
        content = table("devices", columns, result.devices) + content
    return Panel("device-list", "Device list", content)


def _limit(device: Device) -> Cell | None:
    shown = memory_limit(device)
    return Cell(shown, device.memory_limit_bytes) if shown else None


def _links(gpus: Sequence[Device]) -> Panel | None:
    if len(gpus) < 2 or not any(gpu.links_known or gpu.links for gpu in gpus):
        return None
    rows = [[_link(gpu, peer) for peer in gpus] for gpu in gpus]
    content = render("links", names=[gpu.spec.short for gpu in gpus], rows=rows)
    return Panel("links", "Peer access", content, "whether the row can reach the column's memory")


def _link(gpu: Device, peer: Device) -> tuple[str, str]:
    """The state, and the links' own types and strengths."""
    links = [link for link in gpu.links if link.to == peer.name]
    told = ", ".join(f"{link.type}, strength {link.strength}" for link in links)
    if links:
        return "same" if any(link.type == "SAME_DEVICE" for link in links) else "linked", told
    return "self" if gpu is peer else "unlinked" if gpu.links_known else "unknown", told


def _fallbacks(result: FallbacksResult) -> Panel | None:
    if not result.fallbacks:
        return None
    columns: list[Column[CpuOp]] = [
        Column("Type", lambda op: op.op_type, "word"),
        Column("Why", lambda op: op.detail, "prose"),
        Column("Such as", lambda op: op.nodes[0] if op.nodes else None, "name"),
        Column("Nodes", lambda op: number(op.node_count or None)),
        Column("Time", lambda op: duration(op.total_ns)),
        Column("Of the steps", lambda op: share(op.share), "share"),
    ]
    content = table("fallbacks", columns, result.fallbacks)
    note = f"although there was a GPU; reasons are from {result.runtime}"
    return Panel("fallbacks", "Ops on the CPU", content, note)


def _placements(counts: Mapping[str, int]) -> Panel | None:
    if not counts:
        return None
    total = sum(counts.values())
    columns: list[Column[str]] = [
        Column("Device", short_name, "name"),
        Column("Ops", lambda device: number(counts[device])),
        Column("Share", lambda device: share(counts[device], total), "share"),
    ]
    content = table("placements", columns, list(counts))
    return Panel("placements", "Placed ops", content, "as the log has them")


def _errors(errors: Sequence[LoggedError]) -> Panel | None:
    if not errors:
        return None
    columns: list[Column[LoggedError]] = [
        Column("Error", lambda error: error.kind.replace("_", " "), "word"),
        Column("Node", lambda error: error.node, "prose"),
        Column("Type", lambda error: error.op_type, "word"),
        Column("Requested", lambda error: ", ".join(error.requested), "prose"),
        Column("Lacks a kernel", lambda error: ", ".join(error.blocking_ops), "prose"),
        Column("Has kernels for", lambda error: ", ".join(error.kernel_types or ()), "prose"),
        Column("Where", lambda error: f"{basename(error.source)}, line {error.line:,}", "prose"),
    ]
    return Panel("errors", "Errors in the log", table("errors", columns, errors))
