"""Devices and the links between them."""

from collections.abc import Callable, Sequence

from stepscope.findings.devices_report import DevicesReport
from stepscope.placement.devices import Device
from stepscope.units import UNKNOWN, format_bytes
from stepscope.views.device_labels import memory_limit
from stepscope.views.terminal.remarks import show_findings
from stepscope.views.terminal.screen import Column, Screen


def show_devices(screen: Screen, report: DevicesReport) -> None:
    show_findings(screen, report.findings)
    if not report.devices:
        screen.heading("Devices", "none are named in the input")
        return
    screen.heading("Devices")
    columns = [
        (column, [cell(device) for device in report.devices])
        for column, cell in _COLUMNS
        if any(map(cell, report.devices))
    ]
    rows = zip(*([cell or UNKNOWN for cell in cells] for _, cells in columns), strict=True)
    screen.table([column for column, _ in columns], rows)
    if len(report.gpus) > 1 and any(gpu.links_known or gpu.links for gpu in report.gpus):
        _show_links(screen, report.gpus)


_COLUMNS: list[tuple[Column, Callable[[Device], str | None]]] = [
    (Column("Device", "word"), lambda device: device.spec.short),
    (Column("Model", "name"), lambda device: device.model),
    (Column("Memory limit"), memory_limit),
    (Column("Card"), lambda device: format_bytes(device.card_bytes) if device.card_bytes else None),
    (Column("NUMA"), lambda device: None if device.numa_node is None else str(device.numa_node)),
    (Column("Compute"), lambda device: device.compute_capability),
    (Column("PCI bus", "word"), lambda device: device.pci_bus_id),
]


def _show_links(screen: Screen, gpus: Sequence[Device]) -> None:
    screen.heading("Peer access", "Y: the row can reach the column; S: parts of one card")
    screen.table(
        [Column("", "word"), *(Column(str(gpu.spec.id)) for gpu in gpus)],
        ([gpu.spec.short, *(_link(gpu, peer) for peer in gpus)] for gpu in gpus),
    )


def _link(gpu: Device, peer: Device) -> str:
    kinds = {link.type for link in gpu.links if link.to == peer.name}
    if kinds:
        return "S" if "SAME_DEVICE" in kinds else "Y"
    return "" if gpu is peer else "." if gpu.links_known else "?"
