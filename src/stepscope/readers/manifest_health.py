"""What a manifest says of its capture's gaps, put into words."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from stepscope.capture.health import Severity
from stepscope.units import format_bytes, plural

Remark: TypeAlias = tuple[Severity, str, str]
"""A severity, a code and a message."""

_LOSSES: dict[str, tuple[Severity, str]] = {
    "trace": ("warning", "The profiler could not be run, so the trace is missing or partial."),
    "steps": ("warning", "Function calls could not be followed, so steps may be unmarked."),
    "eager_ops": ("warning", "Ops outside functions could not be followed, and may be missing."),
    "cheap_ops": ("info", "The trace level could not be raised, so cheap ops and shapes are lost."),
    "graphs": ("info", "The executed graphs could not be saved, so dependencies are unknown."),
    "earlier_graphs": (
        "info",
        "The graphs of functions that were already traced are missing, so their dependencies are "
        "unknown. Record their first call too, as `stepscope record` does.",
    ),
    "devices": ("info", "The device list could not be saved."),
    "log": ("warning", "TensorFlow's log could not be captured in full."),
    "host_tensor_ids": ("info", "Host tensors may lack ids in the memory log, and go unpaired."),
    "eager_allocations": ("warning", "The memory log lacks the allocations of eager ops."),
    "profiler_in_use": (
        "info",
        "The program ran a profiler of its own, and nothing was recorded meanwhile.",
    ),
    "eager_in_version_1": (
        "warning",
        "TensorFlow 1 is traced only in Session.run, so eager ops and functions are missing.",
    ),
}


def remarks_on(manifest: dict[str, Any]) -> Iterator[Remark]:
    yield from _on_end(manifest["end"])
    yield from _on_logs(manifest)
    processes = manifest["processes"]
    if not any(process["window"] or process["recording"] for process in processes):
        yield _nothing_recorded(manifest)
    for process in processes:
        owner = f"{process['name']}: " if len(processes) > 1 else ""
        for severity, code, message in _on_process(process, manifest["settings"]):
            yield severity, code, owner + message


def _on_end(end: dict[str, Any] | None) -> Iterator[Remark]:
    if end is None:
        yield (
            "warning",
            "recording_unfinished",
            "The recording was killed or is still going on. The capture holds the log and the "
            "windows finished so far.",
        )
    elif end["how"] == "exit" and end["code"]:
        yield "warning", "program_failed", f"The program ended with exit code {end['code']}."
    elif end["how"] == "exception":
        yield "warning", "program_failed", f"The block ended with {end['exception']}."
    elif end["how"] == "signal" and end["signal"] == "SIGINT":
        yield "info", "program_interrupted", "The program was interrupted (SIGINT)."
    elif end["how"] == "signal":
        hint = " Linux does that when the machine runs out of memory."
        message = f"The program was killed by {end['signal']}."
        yield "warning", "program_killed", message + (hint if end["signal"] == "SIGKILL" else "")
    elif end["how"] == "stopped":
        yield "info", "program_stopped", "The program was ended after the window, by --stop."


def _on_logs(manifest: dict[str, Any]) -> Iterator[Remark]:
    settings = manifest["settings"]
    if settings is None:
        yield (
            "info",
            "no_memory_log",
            "A block cannot record the memory log or standard error, which are set up before "
            "TensorFlow loads. Use `stepscope record --memory` for those.",
        )
    elif settings["memory"]:
        processes = manifest["processes"]
        if processes and all(_is_jax(process) for process in processes):
            yield "info", "no_memory_log", "JAX writes no memory log, so --memory adds nothing."
        else:
            yield (
                "info",
                "allocator_changed",
                "--memory changed the CPU allocator to BFC and logged every buffer, which slows "
                "each step. Record without it to judge time.",
            )
    for name in manifest["capped_logs"]:
        yield (
            "warning",
            "memory_log_capped",
            f"The memory lines of {name} stop at {format_bytes(settings['max_log_bytes'])}, so "
            "memory figures cover only the run up to there. Raise --max-log-size for more.",
        )
    for name in manifest["failed_logs"]:
        yield "warning", "log_incomplete", f"{name} could not be written to its end."


def _is_jax(process: dict[str, Any]) -> bool:
    return "jax_devices" in process or "tensorflow" not in process["versions"]


def _nothing_recorded(manifest: dict[str, Any]) -> Remark:
    if manifest["command"] is None:
        reason = "the block ran no TensorFlow or JAX op."
    elif manifest["processes"]:
        reason = "the program imported TensorFlow or JAX, but finished no op that could be traced."
    else:
        reason = (
            "no Python process was seen to import TensorFlow or JAX. The hook travels in "
            "PYTHONPATH, so `python -I`, `-E` or `-S`, a container, or a script that replaces "
            "that variable shuts it out."
        )
    return "warning", "nothing_recorded", f"There is no trace: {reason}"


def _on_process(process: dict[str, Any], settings: dict[str, Any] | None) -> Iterator[Remark]:
    window = process["window"]
    if process["recording"]:
        yield (
            "warning",
            "window_lost",
            "The process ended abruptly while it was being traced, and that trace is lost. "
            "Lower --skip or --steps to finish sooner.",
        )
    if window and settings and window["kind"] == "start":
        yield (
            "info",
            "includes_warm_up",
            f"No step function was called more than {plural(settings['skip'], 'time')} and no "
            "eager loop ran for long, so the trace covers the program's start, warm-up included.",
        )
    elif window and settings and window["kind"] == "steps" and not window["complete"]:
        yield (
            "info",
            "short_window",
            f"Only {window['steps']} of {plural(settings['steps'], 'step')} could be recorded "
            "after the warm-up.",
        )
    for what, detail in process["losses"].items():
        severity, message = _LOSSES.get(what, ("info", f"The recording lacks {what}."))
        yield severity, f"lost_{what}", f"{message} ({detail})" if detail else message
