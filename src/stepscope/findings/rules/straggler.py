"""One worker that takes much longer than others doing the same work."""

import re
from collections.abc import Iterator
from statistics import median

import polars as pl

from stepscope.capture.intervals import Coverage
from stepscope.capture.tables.timing import OPS
from stepscope.findings.evidence import Evidence
from stepscope.findings.finding import Finding
from stepscope.findings.timing import FELT_NS, timed
from stepscope.timing.steps import working_ops
from stepscope.units import format_ns

_RATIO = 1.5
_STEP_SHARE = 0.2
_ALIKE_OP_COUNTS = 4


def find(evidence: Evidence) -> Iterator[Finding]:
    if not (found := timed(evidence)):
        return
    time, breakdown = found
    jobs: dict[str, dict[str, list[str]]] = {}
    for device in time.devices:
        worker = device.name.rpartition("/device:")[0]
        job = re.sub(r"/(?:replica|task):\d+|(?<=^/host:).*", "", worker)
        jobs.setdefault(job, {}).setdefault(worker, []).append(device.name)
    for workers in (workers for workers in jobs.values() if len(workers) > 1):
        ops = {
            worker: evidence.capture[OPS].filter(pl.col("device").is_in(devices))
            for worker, devices in workers.items()
        }
        busy = {
            worker: Coverage.of_rows(working_ops(rows)).total / len(time.steps)
            for worker, rows in ops.items()
        }
        slowest = max(busy, key=busy.__getitem__)
        peers = [
            worker
            for worker in busy
            if worker != slowest and len(ops[worker]) * _ALIKE_OP_COUNTS >= len(ops[slowest])
        ]
        if not peers:
            continue
        typical = median(busy[worker] for worker in peers)
        excess = busy[slowest] - typical
        if busy[slowest] < _RATIO * typical or excess < max(
            _STEP_SHARE * breakdown.duration_ns, FELT_NS
        ):
            continue
        computing = ops[slowest].filter(pl.col("kind") == "compute", ~pl.col("pipeline"))
        op, op_ns = computing.group_by("name").agg(pl.col("self_ns").sum()).sort("self_ns").row(-1)
        yield Finding(
            kind="straggler",
            severity="warning",
            title=f"{slowest} is a straggler: the others wait {format_ns(excess)} a step for it",
            evidence=(
                f"It computes for {format_ns(busy[slowest])} a step, against {format_ns(typical)} "
                f"on its peers. Its longest op is {op}, at {format_ns(op_ns / len(time.steps))}."
            ),
            advice=(
                "Check that its shard is no larger than the others', then its machine: other "
                "jobs, throttling, a slower device."
            ),
            subjects=(slowest, op),
            area="time",
            weight=min(excess / breakdown.duration_ns, 1),
        )
