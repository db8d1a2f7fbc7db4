"""`stepscope memory`."""

import typer

from stepscope.cli.options import AsJson, InputType, Limit, Paths, Run

_HOW_TO_RECORD = (
    "The input says nothing about memory. Record it with `stepscope record --memory -- python "
    "SCRIPT`, or pass the standard error of the run that ran out."
)


def register(app: typer.Typer) -> None:
    app.command()(memory)


def memory(
    paths: Paths,
    limit: Limit = 10,
    run: Run = None,
    input_type: InputType = None,
    as_json: AsJson = False,
) -> None:
    """What is live at the peak, what leaks, why did it run out?

    Reads a memory log, a profile, traced steps, or any log with an out-of-memory dump or error.
    """
    from dataclasses import replace

    from stepscope.capture.health import Health
    from stepscope.cli.answering import answer, read_capture
    from stepscope.findings.evidence import Evidence
    from stepscope.findings.rules import memory_leak, memory_oom, memory_peak, memory_pressure
    from stepscope.memory.analysis import analyse_memory
    from stepscope.memory.result import MemoryResult
    from stepscope.readers.request import Request
    from stepscope.views.terminal.memory import show_memory
    from stepscope.views.terminal.remarks import show_findings
    from stepscope.views.terminal.screen import Screen

    evidence = Evidence(read_capture(paths, run, input_type, Request(time=False, shapes=False)))
    result = evidence.of(analyse_memory)
    health = evidence.health
    if result.is_empty:
        health += (Health(", ".join(paths), "warning", "no_memory_data", _HOW_TO_RECORD),)

    def show(screen: Screen, result: MemoryResult) -> None:
        for rule in (memory_oom, memory_leak, memory_pressure, memory_peak):
            show_findings(screen, rule.find(evidence))
        show_memory(screen, result, limit)

    answer(replace(result, health=health), as_json, show)
