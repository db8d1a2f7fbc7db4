"""Every rule's findings on one capture."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from stepscope.capture.health import SEVERITY_ORDER, worst_first
from stepscope.capture.result import INTERNAL, Result
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.members import members_of


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    """The findings, most important first. It can be iterated and indexed like a list of them."""

    findings: tuple[Finding, ...]
    evidence: Evidence = field(metadata=INTERNAL, repr=False, compare=False)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, index: int) -> Finding:
        return self.findings[index]


def report_on(evidence: Evidence) -> Report:
    rules = members_of("stepscope.findings.rules")
    findings: list[Finding] = [finding for rule in rules for finding in rule.find(evidence)]
    findings.sort(key=lambda finding: (SEVERITY_ORDER[finding.severity], -finding.weight))
    return Report(findings=tuple(findings), evidence=evidence, health=worst_first(evidence.health))
