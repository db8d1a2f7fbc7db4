"""What an input lacks or has wrong, said beside every answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Severity: TypeAlias = Literal["info", "warning", "error"]
SEVERITY_ORDER: dict[Severity, int] = {"error": 0, "warning": 1, "info": 2}


@dataclass(frozen=True)
class Health:
    """One remark on an input. `message` says what is missing and how to record it."""

    source: str
    severity: Severity
    code: str
    message: str


def worst_first(health: Iterable[Health]) -> tuple[Health, ...]:
    """The remarks in order of severity, each once."""
    return tuple(sorted(dict.fromkeys(health), key=lambda entry: SEVERITY_ORDER[entry.severity]))


def cut_off(source: str) -> Health:
    return Health(
        source,
        "warning",
        "cut_off",
        "The file is cut off, as when a job is killed while writing. Every complete record was "
        "read; figures cover only those.",
    )
