"""Findings and health, which open and close every answer."""

from collections.abc import Iterable

from stepscope.capture.health import Health, Severity, worst_first
from stepscope.findings.finding import Finding
from stepscope.views.terminal.screen import Screen

_STYLES: dict[Severity, str] = {"error": "bold red", "warning": "bold yellow", "info": "blue"}
_LABEL_WIDTH = len("warning ")


def show_findings(screen: Screen, findings: Iterable[Finding]) -> None:
    for finding in findings:
        screen.gap()
        screen.paragraph(
            _label(finding.severity), (finding.title, "bold"), indent=0, hang=_LABEL_WIDTH
        )
        screen.paragraph(finding.evidence, indent=_LABEL_WIDTH)
        if finding.advice:
            screen.paragraph(("Next: ", "green"), finding.advice, indent=_LABEL_WIDTH)


def show_health(screen: Screen, health: Iterable[Health]) -> None:
    """A remark made of several files is shown once."""
    sources: dict[tuple[Severity, str], list[str]] = {}
    for entry in worst_first(health):
        sources.setdefault((entry.severity, entry.message), []).append(entry.source)
    if sources:
        screen.heading("Health", "what the input lacks")
    for (severity, message), names in sources.items():
        origin = names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")
        screen.paragraph(
            _label(severity), message, (f" ({origin})" if origin else "", "dim"), hang=_LABEL_WIDTH
        )


def _label(severity: Severity) -> tuple[str, str]:
    return severity.ljust(_LABEL_WIDTH), _STYLES[severity]
