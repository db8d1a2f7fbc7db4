"""Runtimes, one to a row."""

from stepscope.placement.runtimes import RuntimesResult
from stepscope.units import UNKNOWN
from stepscope.views.terminal.screen import Column, Screen

_BUILDS = {True: "GPU", False: "CPU only", None: UNKNOWN}


def show_runtimes(screen: Screen, result: RuntimesResult) -> None:
    screen.table(
        [
            *(Column("Runtime", "name"), Column("TensorFlow", "word"), Column("Build", "word")),
            *(Column("Ops"), Column("Kernels"), Column("Priorities", "word")),
        ],
        (
            [
                runtime.name,
                runtime.tensorflow_version or UNKNOWN,
                _BUILDS[runtime.gpu_build],
                UNKNOWN if runtime.ops is None else f"{runtime.ops:,}",
                f"{runtime.kernels:,}",
                f"inferred from {runtime.inferred_from}" if runtime.inferred_from else "observed",
            ]
            for runtime in result.runtimes
        ),
    )
