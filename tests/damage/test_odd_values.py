"""Well-formed files with values that no run can have, and what the answer must then be."""

import json
import os

import pytest

from stepscope import proto
from tests.damage import samples
from tests.memory.logs import Log
from tests.support.command import answer, health_codes, stepscope
from tests.support.traces import MS, Node, Profile, executed, saved


@pytest.mark.parametrize("value", [2**63 - 1, -(2**63)])
@pytest.mark.parametrize("clock", ["all_start_nanos", "op_start_rel_nanos"])
def test_an_impossible_time_costs_only_its_record(clock, value):
    run = executed([Node("good", MS), Node("bad", MS)])
    setattr(run.step_stats.dev_stats[0].node_stats[1], clock, value)
    time = answer("time", "-", stdin=run.SerializeToString())
    assert [(op["name"], op["total_ns"]) for op in time["ops"]] == [("good", MS)]
    assert time["steps"][0]["duration_ns"] == MS
    assert "impossible_values" in health_codes(time)


def test_a_profile_that_begins_at_an_impossible_time():
    profile = Profile()
    profile.op("a", "Work", 0, MS)
    profile.space.planes[1].lines[0].timestamp_ns = 2**63 - 1
    outcome = stepscope("time", "-", stdin=profile.space.SerializeToString())
    assert (outcome.code, "impossible time" in outcome.err) == (2, True)


def test_an_impossible_size_costs_only_its_record():
    log = Log()
    log.allocate("good", 1024)
    log.allocate("bad", 2**62)
    memory = answer("memory", "-", stdin=str(log).encode())
    assert memory["allocators"][0]["peak_bytes"] == 1024
    assert "impossible_values" in health_codes(memory)


def test_a_dump_with_an_impossible_size():
    dump = proto.MemoryDump.FromString(samples.memory_dump())
    dump.stats.peak_bytes_in_use = -1
    outcome = stepscope("memory", "-", stdin=dump.SerializeToString())
    assert (outcome.code, "impossible size" in outcome.err) == (2, True)


def test_frees_that_name_neither_a_size_nor_a_known_buffer():
    profile = Profile()
    for event in range(25):
        kind = "MemoryDeallocation" if event % 5 else "MemoryAllocation"
        size = {} if event % 5 else {"allocation_bytes": 256, "id": event + 1, "tf_op": "a"}
        place = {"allocator_name": "bfc", "addr": event, "bytes_allocated": 256}
        profile.add("/host:CPU", "main", kind, event * MS, 0, **place, **size)
    (allocator,) = answer("memory", "-", stdin=profile.space.SerializeToString())["allocators"]
    assert (allocator["peak_bytes"], len(allocator["steps"]), allocator["leaks"]) == (256, 5, [])


def test_lines_pasted_twice_do_not_lower_the_peak():
    log = Log()
    log.free(log.allocate("small", 1024))
    log.free(log.allocate("large", 4096))
    memory = answer("memory", "-", stdin=str(log).encode() * 2)
    assert memory["allocators"][0]["peak_bytes"] == 4096


@pytest.mark.parametrize(
    ("name", "shown"),
    [("a\ud800", "a\ufffd"), ("\udc00\U0001f600", "\ufffd\U0001f600"), ("\\ud800", "\\ud800")],
    ids=["half", "half and whole", "backslash"],
)
def test_half_a_character_in_json(name, shown):
    record = {"nodeName": name, "allStartMicros": 1, "opEndRelMicros": 1}
    stats = json.dumps({"devStats": [{"device": "/cpu:0", "nodeStats": [record]}]})
    assert answer("time", "-", stdin=stats.encode())["ops"][0]["name"] == shown


def test_a_file_name_that_is_not_utf8(tmp_path):
    profile = Profile()
    profile.op("a", "Work", 0, MS)
    path = saved(profile.space, tmp_path / os.fsdecode(b"caf\xe9") / os.fsdecode(b"\xe9.xplane.pb"))
    for given in (path, tmp_path):
        assert answer("time", given)["ops"][0]["name"] == "a"
        assert stepscope("report", given, "-o", tmp_path / "page.html").code == 0


def test_true_is_not_a_data_type():
    outcome = stepscope(
        "convert", "-", "--type", "TensorDescription", "--to", "text", stdin=b'{"dtype": true}'
    )
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
