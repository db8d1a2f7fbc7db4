"""The Findings section, in which each finding leads to its evidence."""

from collections.abc import Sequence

from stepscope.findings.finding import Finding
from stepscope.units import plural
from stepscope.views.html.page import Panel, Section
from stepscope.views.html.rendering import render
from stepscope.views.html.time import found_on_timeline

_PANELS = {
    "best_speedups": "path",
    "cpu_fallback": "fallbacks",
    "dominant_op": "ops",
    "few_threads": "timeline",
    "gpu_unused": "fallbacks",
    "heavy_copies": "timeline",
    "host_bound": "timeline",
    "idle_device": "device-time",
    "input_bound": "timeline",
    "leak": "leaks",
    "memory_pressure": "memory-warnings",
    "missing_kernel": "errors",
    "no_gpu": "device-list",
    "no_peer_access": "links",
    "oom": "ooms",
    "peak_memory": "usage",
    "placement_error": "errors",
    "placement_log": "placements",
    "resource_moved": "errors",
    "retracing": "timeline",
    "small_gpu": "device-list",
    "straggler": "device-time",
    "tiny_ops": "timeline",
    "transfers_on_path": "path",
}
"""Where each kind's evidence is. Any other kind leads to the section of its area."""


def findings_section(findings: Sequence[Finding], sections: Sequence[Section]) -> Section:
    titles = {each.id: each.title for each in sections if each.panels}
    titles |= {panel.id: panel.title for each in sections for panel in each.panels}
    faults = sum(finding.severity != "info" for finding in findings)
    counts = {"fault": faults, "observation": len(findings) - faults}
    content = render(
        "findings",
        findings=[(finding, _evidence(finding, titles)) for finding in findings],
        faults=faults,
    )
    note = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    return Section("findings", "Findings", [Panel("finding-list", "", content)], note)


def _evidence(finding: Finding, titles: dict[str, str]) -> tuple[str, str] | None:
    """The link, and the title of what it leads to."""
    places = (_PANELS.get(finding.kind, ""), finding.area)
    place = next((place for place in places if place in titles), None)
    if place is None:
        return None
    if place == "timeline" and finding.subjects:
        return found_on_timeline(finding.subjects[0]), titles[place]
    return place, titles[place]
