"""The answer of `stepscope devices`: the devices, with the findings about them."""

from dataclasses import dataclass

from stepscope.capture.data import CaptureData
from stepscope.capture.health import SEVERITY_ORDER, Health
from stepscope.capture.tables.timing import OPS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.rules import no_gpu, no_peer_access, small_gpu
from stepscope.placement.devices import (
    Device,
    DevicesResult,
    analyse_devices,
    in_order,
    named_devices,
)

_NO_LIST = Health(
    "",
    "info",
    "no_device_list",
    "The input gives no memory limits, NUMA nodes or links. For these, save "
    "print(device_lib.list_local_devices()), or run the program under `stepscope record`.",
)


@dataclass(frozen=True, kw_only=True)
class DevicesReport(DevicesResult):
    findings: tuple[Finding, ...]


def report_on_devices(evidence: Evidence) -> DevicesReport:
    result = evidence.of(analyse_devices)
    findings = [
        found for rule in (no_gpu, small_gpu, no_peer_access) for found in rule.find(evidence)
    ]
    described = any(device.memory_limit_bytes for device in result.devices)
    return DevicesReport(
        devices=result.devices or _traced_devices(evidence.capture),
        no_gpu=result.no_gpu,
        unlinked_gpus=result.unlinked_gpus,
        small_gpus=result.small_gpus,
        findings=tuple(sorted(findings, key=lambda found: SEVERITY_ORDER[found.severity])),
        health=(*evidence.capture.health, *result.health, *([] if described else [_NO_LIST])),
    )


def _traced_devices(capture: CaptureData) -> tuple[Device, ...]:
    return tuple(in_order(named_devices(capture[OPS]["device"].unique().drop_nulls())))
