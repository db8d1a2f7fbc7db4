"""The files of one run, joined into one capture."""

from collections.abc import Sequence
from dataclasses import replace

from stepscope.capture.data import CaptureData
from stepscope.capture.health import Health
from stepscope.capture.tables.run import SOURCES
from stepscope.readers.executed_graphs import with_graphs_joined
from stepscope.readers.timelines import join_timelines


def merge(parts: Sequence[CaptureData]) -> CaptureData:
    """Where parts cover the same topic, only those of the best rank are used for it."""
    best: dict[str, CaptureData] = {}
    for part in parts:
        for topic, rank in part.ranks.items():
            if topic not in best or rank < best[topic].ranks[topic]:
                best[topic] = part
    return with_graphs_joined(join_timelines([_without_outranked(part, best) for part in parts]))


def _without_outranked(part: CaptureData, best: dict[str, CaptureData]) -> CaptureData:
    beaten = [topic for topic, rank in part.ranks.items() if rank > best[topic].ranks[topic]]
    if not beaten:
        return part
    notes = [
        Health(
            _name(part),
            "info",
            "source_not_used",
            f"Not used for {topic.replace('_', ' ')}, which {_name(best[topic])} covers better.",
        )
        for topic in beaten
    ]
    return replace(
        part,
        tables={table: rows for table, rows in part.tables.items() if table.topic not in beaten},
        ranks={topic: rank for topic, rank in part.ranks.items() if topic not in beaten},
    ).with_health(notes)


def _name(part: CaptureData) -> str:
    name: str = part[SOURCES]["source"][0]
    return name
