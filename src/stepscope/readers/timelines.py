"""The steps of several sources, numbered as one sequence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from stepscope.capture.data import CaptureData, concatenate
from stepscope.capture.table import Text
from stepscope.capture.tables.run import FACTS
from stepscope.capture.tables.timing import EDGES, NODES, OPS, SPANS, STEPS, TRACED_DEVICES


def join_timelines(parts: Sequence[CaptureData]) -> CaptureData:
    """Profiles of hosts that ran at once share their steps; anything else follows in time order."""
    timed = sorted((part for part in parts if STEPS in part), key=_start)
    if len(timed) < 2:
        return concatenate(parts)
    groups: list[list[CaptureData]] = []
    for part in timed:
        if (
            groups
            and _host(part)
            and _host(groups[-1][0])
            and _start(part) < max(map(_end, groups[-1]))
        ):
            groups[-1].append(part)
        else:
            groups.append([part])
    numbered = []
    first_step = 0
    for group in groups:
        together = group[0] if len(group) == 1 else _side_by_side(group)
        step = pl.col("step") + first_step
        numbered.append(
            together.with_tables(
                {table: together[table].with_columns(step) for table in (STEPS, OPS, SPANS)}
            )
        )
        first_step += len(together[STEPS])
    joined = concatenate([*numbered, *(part for part in parts if STEPS not in part)])
    distinct = {
        table: joined[table].unique(maintain_order=True) for table in (EDGES, NODES, TRACED_DEVICES)
    }
    graphs = {graph.SerializeToString(deterministic=True): graph for graph in joined.graphs}
    return replace(joined.with_tables(distinct), graphs=tuple(graphs.values()))


def _side_by_side(hosts: list[CaptureData]) -> CaptureData:
    """Clocks differ, so a shared step takes its times from the host it lasted longest on."""
    repeats = Counter(map(_host, hosts))
    named = []
    for part in hosts:
        name = (
            _host(part)
            if repeats[_host(part)] == 1
            else Path(part[STEPS]["source"][0]).name.partition(".xplane")[0]
        )
        prefix = pl.lit(f"/host:{name}".replace("/device:", "_"))
        device = (prefix + pl.col("device").cast(pl.String)).cast(Text).alias("device")
        tables = {table: part[table].with_columns(device) for table in (OPS, TRACED_DEVICES, SPANS)}
        named.append(part.with_tables({**tables, STEPS: part[STEPS].with_columns(host=prefix)}))
    together = concatenate(named)
    steps = together[STEPS].sort("duration_ns").unique("step", keep="last").sort("step")
    return together.with_tables({STEPS: steps})


def _host(part: CaptureData) -> str | None:
    return next(iter(part[FACTS].filter(pl.col("name") == "host")["value"]), None)


def _start(part: CaptureData) -> int:
    return int(part[STEPS]["start_ns"][0])


def _end(part: CaptureData) -> int:
    return int(part[STEPS]["start_ns"][-1] + part[STEPS]["duration_ns"][-1])
