"""Traces made up for a test, from a schedule whose truth is known."""

import heapq
import struct
from dataclasses import dataclass, field

import google_crc32c

from stepscope import proto

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
EPOCH_NS = 1_700_000_000 * 10**9
MS = 10**6


@dataclass
class Node:
    name: str
    duration_ns: int
    inputs: list = field(default_factory=list)
    op: str = "Work"
    device: str = CPU


def add_record(stats, device, name, label, start_ns, duration_ns, ready_ns=None):
    entry = next((entry for entry in stats.dev_stats if entry.device == device), None)
    entry = entry or stats.dev_stats.add(device=device)
    return entry.node_stats.add(
        node_name=name,
        timeline_label=label,
        all_start_micros=(EPOCH_NS + start_ns) // 1000,
        op_end_rel_micros=duration_ns // 1000,
        all_end_rel_micros=duration_ns // 1000,
        all_start_nanos=EPOCH_NS + start_ns,
        op_end_rel_nanos=duration_ns,
        all_end_rel_nanos=duration_ns,
        scheduled_nanos=0 if ready_ns is None else EPOCH_NS + ready_ns,
    )


def schedule(nodes, threads):
    """Each node's (ready, start) under a first-come, first-served executor."""
    times, ends = {}, {}
    free = [0] * threads
    while len(times) < len(nodes):
        ready, index = min(
            (max((ends[name] for name in node.inputs), default=0), index)
            for index, node in enumerate(nodes)
            if node.name not in times and all(name in ends for name in node.inputs)
        )
        node = nodes[index]
        start = max(ready, heapq.heappop(free))
        times[node.name], ends[node.name] = (ready, start), start + node.duration_ns
        heapq.heappush(free, ends[node.name])
    return times


def executed(nodes, threads=64, offset_ns=0):
    """The RunMetadata of running `nodes` on so many threads."""
    run = proto.RunMetadata()
    times = schedule(nodes, threads)
    for node in nodes:
        ready, start = (offset_ns + time for time in times[node.name])
        label = f"{node.name} = {node.op}({', '.join(node.inputs)})"
        add_record(run.step_stats, node.device, node.name, label, start, node.duration_ns, ready)
    return run


def random_nodes(random, count):
    nodes = []
    for index in range(count):
        inputs = random.sample([node.name for node in nodes], min(index, random.randint(0, 3)))
        nodes.append(Node(f"n{index}", random.randint(MS, 30 * MS), inputs))
    return nodes


def saved(message, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(message.SerializeToString())
    return path


def event_file(runs):
    """The bytes of a TensorBoard event file with these tagged RunMetadata."""

    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    events = [proto.Event(file_version="brain.Event:2")]
    for tag, run in runs.items():
        tagged = proto.TaggedRunMetadata(tag=tag, run_metadata=run.SerializeToString())
        events.append(proto.Event(tagged_run_metadata=tagged))
    payloads = [event.SerializeToString() for event in events]
    return b"".join(checked(struct.pack("<Q", len(data))) + checked(data) for data in payloads)


class Profile:
    """An XSpace, built one event at a time."""

    def __init__(self, host="host", start_ns=EPOCH_NS):
        self.space = proto.XSpace(hostnames=[host])
        environment = self.space.planes.add(name="Task Environment")
        environment.stats.append(self._stat(environment, "profile_start_time", start_ns))

    def add(self, plane, line, name, start_ns, duration_ns, display="", **stats):
        planes = self.space.planes
        plane = next((found for found in planes if found.name == plane), None) or planes.add(
            name=plane
        )
        line = next(
            (found for found in plane.lines if found.name == line), None
        ) or plane.lines.add(name=line)
        key = self._key(plane.event_metadata, name)
        plane.event_metadata[key].display_name = display
        event = line.events.add(
            metadata_id=key, offset_ps=start_ns * 1000, duration_ps=duration_ns * 1000
        )
        event.stats.extend(self._stat(plane, *stat) for stat in stats.items())

    def op(self, name, op_type, start_ns, duration_ns, line="tf_Compute/1", **stats):
        self.add("/host:CPU", line, f"{name}:{op_type}", start_ns, duration_ns, op_type, **stats)

    def call(self, name, start_ns, duration_ns):
        self.add(
            "/host:CPU", "python", name, start_ns, duration_ns, tf_function_call="notTraced-nonXla"
        )

    def _stat(self, plane, name, value):
        kind = "str_value" if isinstance(value, str) else "int64_value"
        return proto.XStat(metadata_id=self._key(plane.stat_metadata, name), **{kind: value})

    @staticmethod
    def _key(metadata, name):
        key = next(
            (key for key, entry in metadata.items() if entry.name == name), len(metadata) + 1
        )
        metadata[key].name = name
        return key
