"""The large traces, made with real TensorFlow."""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import STEPSCOPE, WORKLOADS, Bench, run

_TIMESTEPS = 4600
_PROFILED_STEPS = 15
_WARM_UP_STEPS = 2


def step_stats(bench: Bench) -> Path:
    """One step of about 500,000 records. TensorFlow keeps no more than 2**20 a step."""
    length = round(_TIMESTEPS * min(bench.scale, 2))
    return bench.input(
        "step.runmeta.pb", lambda path: run(bench.tf1, WORKLOADS / "lstm_step.py", path, length)
    )


def profile(bench: Bench) -> Path:
    """A capture whose XPlane has about 4.6 million events."""
    if bench.scale > 1:
        once = profile(replace(bench, scale=1))
        tiling = [sys.executable, WORKLOADS / "tiled_profile.py", once]
        return bench.input("profile", lambda path: run(*tiling, path, round(bench.scale)))
    steps = max(round(_PROFILED_STEPS * bench.scale), 1)

    def record(path: Path) -> None:
        window = ["--skip", _WARM_UP_STEPS, "--steps", steps]
        run(
            *STEPSCOPE,
            "record",
            "-o",
            path,
            *window,
            "--",
            bench.tf2,
            WORKLOADS / "gru_fit.py",
            _WARM_UP_STEPS + steps + 1,
        )

    return bench.input("profile", record)
