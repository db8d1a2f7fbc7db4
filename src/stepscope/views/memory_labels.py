"""The words for memory results, shared by every view."""

from collections.abc import Sequence

from stepscope.memory import wording
from stepscope.memory.result import Allocator, Leak, PeakQuality
from stepscope.units import format_bytes, plural

SCOPE_TITLES = {"run": "memory log", "window": "profile", "step": "traced step", "moment": "dump"}


def allocator_title(allocator: Allocator, allocators: Sequence[Allocator]) -> str:
    shared = sum(other.name == allocator.name for other in allocators) > 1
    return f"{allocator.name} in {allocator.process}" if shared else allocator.name


def bounded_bytes(size: int | None, quality: PeakQuality | None) -> str:
    return "≥ " * (size is not None and quality == "lower_bound") + format_bytes(size)


def leak_state(allocator: Allocator) -> str:
    if allocator.leaks:
        return plural(len(allocator.leaks), "op")
    return "none" if allocator.leaks_checked else "cannot tell"


def leak_name(leak: Leak) -> str:
    return (leak.op or wording.UNNAMED) + " (suspected)" * leak.inferred
