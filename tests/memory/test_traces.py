"""Traced steps and profiles, written to order."""

import pytest

from stepscope.proto import StepStats, XSpace
from tests.support.command import answer

WEIGHTS = 1 << 20


def traced_step(start, in_use, task=0, counted=True):
    """`hidden` and its scratch come and go; `result` outlives the step."""
    stats = StepStats()
    device = stats.dev_stats.add(device=f"/job:worker/replica:0/task:{task}/device:GPU:0")
    nodes = {
        "hidden": (0, [(1, 4096), (2, 512), (3, -512), (18, -4096)], 4096),
        "result": (10, [(11, 2048)], 4096 + 2048),
    }
    for name, (begins, records, level) in nodes.items():
        node = device.node_stats.add(
            node_name=name, all_start_micros=start + begins, op_end_rel_micros=5
        )
        total = (in_use + level) * counted
        memory = node.memory.add(allocator_name="GPU_0_bfc", allocator_bytes_in_use=total)
        for time, size in records:
            memory.allocation_records.add(alloc_micros=start + time, alloc_bytes=size)
    return stats


@pytest.fixture
def allocators(tmp_path):
    def allocators(*messages):
        paths = [tmp_path / f"{number}.pb" for number in range(len(messages))]
        for path, message in zip(paths, messages, strict=True):
            path.write_bytes(message.SerializeToString())
        return answer("memory", *paths)["allocators"]

    return allocators


def test_one_step_gives_its_peak_and_no_leak(allocators):
    (allocator,) = allocators(traced_step(1000, WEIGHTS))
    assert (allocator["peak_bytes"], allocator["peak_quality"]) == (WEIGHTS + 6144, "exact")
    assert [buffer["op"] for buffer in allocator["live_at_peak"]] == ["hidden", "result"]
    assert (allocator["unattributed_bytes"], allocator["leaks"]) == (WEIGHTS, [])


def test_without_the_allocators_total_the_peak_is_a_lower_bound(allocators):
    (allocator,) = allocators(traced_step(1000, WEIGHTS, counted=False))
    assert (allocator["peak_bytes"], allocator["peak_quality"]) == (6144, "lower_bound")


@pytest.mark.parametrize(("growth", "leaks"), [(0, []), (2048, [("result", 2048)])])
def test_what_a_step_keeps_leaks_only_if_the_total_grows(allocators, growth, leaks):
    (allocator,) = allocators(*(traced_step(1000 * n, WEIGHTS + growth * n) for n in range(1, 5)))
    assert [(leak["op"], leak["bytes_per_step"]) for leak in allocator["leaks"]] == leaks
    assert allocator["peak_bytes"] == WEIGHTS + 4 * growth + 6144
    assert len(allocator["live_at_peak"]) == 2


def test_a_kept_result_that_either_of_two_ops_allocates_is_one_leak(allocators):
    steps = [traced_step(1000 * n, WEIGHTS + 2048 * n) for n in range(1, 6)]
    for number, stats in enumerate(steps):
        node = stats.dev_stats[0].node_stats[1]
        node.node_name = "other" if number == 2 else "result"
        tensor = node.output.add().tensor_description
        tensor.dtype = 1
        tensor.shape.dim.add(size=512)
        described = tensor.allocation_description
        described.requested_bytes = described.allocated_bytes = 2048
        described.allocator_name, described.allocation_id = "GPU_0_bfc", number + 1
        described.ptr = 4096 * (number + 1)
    (allocator,) = allocators(*steps)
    assert [(leak["op"], leak["bytes_per_step"]) for leak in allocator["leaks"]] == [
        ("result", 2048)
    ]


def test_tasks_have_allocators_of_their_own(allocators):
    stats = traced_step(1000, WEIGHTS)
    stats.MergeFrom(traced_step(1000, 2 * WEIGHTS, task=1))
    assert [each["peak_bytes"] for each in allocators(stats)] == [
        2 * WEIGHTS + 6144,
        WEIGHTS + 6144,
    ]


def profile(changes, **names):
    """`changes` are an address, a signed size and any smaller request; `WEIGHTS` is in use."""
    space = XSpace()
    plane = space.planes.add(name="/host:CPU")
    for number, name in enumerate(["MemoryAllocation", "MemoryDeallocation"], 1):
        plane.event_metadata[number].id, plane.event_metadata[number].name = number, name
    lines = [plane.lines.add(id=number, name=f"thread{number}") for number in (1, 2)]
    total, numbers = WEIGHTS, {}
    for time, (address, size, *requested) in enumerate(changes):
        total += size
        event = lines[time % 2].events.add(metadata_id=1 + (size < 0), offset_ps=time * 10**6)
        sizes = {"requested_bytes": min([abs(size), *requested]), "allocation_bytes": abs(size)}
        for name, value in {"addr": address, "bytes_allocated": total, **sizes, **names}.items():
            number = numbers.setdefault(name, len(numbers) + 1)
            plane.stat_metadata[number].id, plane.stat_metadata[number].name = number, name
            kind = "str_value" if isinstance(value, str) else "int64_value"
            event.stats.add(metadata_id=number, **{kind: value})
    return space


@pytest.mark.parametrize(
    ("names", "expected"),
    [({"allocator_name": "\0PU_0_bfc"}, "GPU_0_bfc"), ({"index_on_host": 2}, "TPU_2_hbm")],
)
def test_a_profile_pairs_by_address(allocators, names, expected):
    changes = [(1, 512), (1, -512), (1, 2048), (7, -1024), (1, -2048)]
    (allocator,) = allocators(profile(changes, **names))
    assert (allocator["name"], allocator["peak_bytes"]) == (expected, WEIGHTS + 2048)
    assert [buffer["chunk_bytes"] for buffer in allocator["live_at_peak"]] == [2048, 1024]


@pytest.mark.parametrize("evicts", [False, True])
def test_a_full_cache_seen_through_a_window_is_no_leak(allocators, evicts):
    changes = []
    for step in range(10):
        changes += [(1, 8192), (100 + step, 1024), (1, -8192), *[(200 + step, -1024)] * evicts]
    (allocator,) = allocators(profile(changes, allocator_name="GPU_0_bfc"))
    assert [leak["bytes_per_step"] for leak in allocator["leaks"]] == [1024] * (not evicts)


def test_padding_that_comes_and_goes_hides_no_leak(allocators):
    changes = [(2, 1 << 19, 1 << 18)]
    for step in range(10):
        changes += [(1, 8192), (100 + step, 1024), (1, -8192)]
        if step == 7:
            changes += [(2, -(1 << 19), 1 << 18), (3, 1 << 18)]
    (allocator,) = allocators(profile(changes, allocator_name="GPU_0_bfc"))
    assert [leak["bytes_per_step"] for leak in allocator["leaks"]] == [1024]
