"""Placing a 100,000-node graph, against importing it into TensorFlow and creating a Session."""

from pathlib import Path

from benchmarks.bench import WORKLOADS, Bench
from benchmarks.bench import run as run_process

_NODES = 100_000


def run(bench: Bench) -> None:
    nodes = round(_NODES * bench.scale)

    def make(path: Path) -> None:
        run_process(bench.tf2, WORKLOADS / "large_graph.py", "make", path, nodes)

    graph = bench.input("large_graph.pb", make)
    bench.compare(
        ["place", graph, "--devices", "cpu:0,gpu:0,gpu:1", "--soft", "--json"],
        "TensorFlow import + Session",
        [bench.tf2, WORKLOADS / "large_graph.py", "session", graph],
    )
