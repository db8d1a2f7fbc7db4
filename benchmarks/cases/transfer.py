"""Plan, lower and run an 8-bit network of 50 convolutions on a 224 by 224 image."""

from benchmarks.bench import STEPSCOPE, WORKLOADS, Bench
from benchmarks.bench import run as run_once

_WORKLOAD = WORKLOADS / "quantized_network.py"


def run(bench: Bench) -> None:
    layers = max(round(50 * bench.scale), 1)
    folder = bench.input(
        "quantized_network", lambda path: run_once(bench.tf1, _WORKLOAD, "make", path, layers)
    )
    graph, record = folder / "graph.pb", folder / "record.pb"
    ends = ["--input", "image=float32[1,224,224,3]", "--output", "probs"]
    for command in (["plan", graph, "--target", "hexagon"], ["lower", graph, "-o", record]):
        cost = bench.measure(*STEPSCOPE, "transfer", *command, *ends)
        print(f"  {f'stepscope transfer {command[0]}':<28}{cost}")
    bench.compare(
        ["transfer", "run", record, "--inputs", folder / "inputs.npz", "-o", folder / "ours.npz"],
        "TensorFlow 1.15 Session",
        [bench.tf1, _WORKLOAD, "run", folder],
    )
