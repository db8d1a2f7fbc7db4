"""The slices of a Chrome trace, and the names of its processes and threads."""

from dataclasses import dataclass, field
from typing import Any

_LARGEST_MICROSECONDS = 4 * 10**15


@dataclass(frozen=True)
class Slice:
    process: str
    thread: tuple[str, str]
    name: str
    start_ns: int
    duration_ns: int
    arguments: dict[str, Any]


@dataclass
class Trace:
    slices: list[Slice] = field(default_factory=list)
    thread_names: dict[tuple[str, str], str] = field(default_factory=dict)
    processes: list[str] = field(default_factory=list)


def parse_trace(events: list[Any]) -> Trace:
    """Entries that are not complete slices or names are passed over."""
    trace = Trace()
    entries = [event for event in events if isinstance(event, dict)]
    process_names = {}
    for event in entries:
        if event.get("ph") == "M" and event.get("name") == "process_name":
            process_names[str(event.get("pid"))] = str(_arguments(event).get("name"))
        elif event.get("ph") == "M" and event.get("name") == "thread_name":
            trace.thread_names[_thread(event)] = str(_arguments(event).get("name"))
    trace.processes = list(dict.fromkeys(process_names.values()))
    for event in entries:
        start, duration = _nanoseconds(event.get("ts")), _nanoseconds(event.get("dur", 0))
        process = process_names.get(str(event.get("pid")))
        if event.get("ph") == "X" and process and start is not None and duration is not None:
            name = str(event.get("name", ""))
            trace.slices.append(
                Slice(process, _thread(event), name, start, max(duration, 0), _arguments(event))
            )
    return trace


def _arguments(event: dict[str, Any]) -> dict[str, Any]:
    arguments = event.get("args")
    return arguments if isinstance(arguments, dict) else {}


def _thread(event: dict[str, Any]) -> tuple[str, str]:
    return str(event.get("pid")), str(event.get("tid"))


def _nanoseconds(microseconds: object) -> int | None:
    if not isinstance(microseconds, int | float) or not abs(microseconds) < _LARGEST_MICROSECONDS:
        return None
    return round(microseconds * 1000)
