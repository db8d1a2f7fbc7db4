"""The reference corpus: our own runs with the allocator's counters, and other people's logs."""

import json

import pytest

from tests.support.command import answer

EXACT = [
    *("tf2_function_peak", "tf2_function_leak", "tf1_session_leak", "tf2_eager_recipe"),
    *("tf2_oom_exhaustion", "tf1_oom_fragmentation"),
]
VERDICTS = {"exhaustion": "exhausted", "fragmentation": "fragmented"}


def case(corpus, name, files=slice(None)):
    truth = json.loads((corpus / "memory/expected.json").read_text())[name]
    result = answer("memory", *(corpus / "memory" / file for file in truth["files"][files]))
    assert result["allocators"][0]["name"] == truth["allocator"]
    return truth, result["allocators"][0], result["ooms"]


@pytest.mark.parametrize("name", EXACT)
def test_exact_cases(corpus, name):
    truth, allocator, ooms = case(corpus, name)
    assert (allocator["peak_bytes"], allocator["peak_quality"]) == (truth["peak_bytes"], "exact")
    assert allocator["allocations"] + allocator["unlogged_allocations"] == truth["num_allocs"]
    live = {buffer["op"]: buffer["bytes"] for buffer in allocator["live_at_peak"]}
    assert truth.get("live_at_peak", {}).items() <= live.items()
    if "steps" in truth:
        assert len(allocator["steps"]) == truth["steps"]
        planted = [(leak["op"], leak["bytes_per_step"]) for leak in [truth["leak"]] if leak]
        assert [(leak["op"], leak["bytes_per_step"]) for leak in allocator["leaks"][:1]] == planted
    assert len(ooms) == ("oom" in truth)
    for oom in ooms:
        told = truth["oom"]
        assert [
            oom[f"{key}_bytes"] for key in ("requested", "limit", "in_use", "largest_free")
        ] == [told[f"{key}_bytes"] for key in ("request", "limit", "in_use", "largest_free_chunk")]
        assert oom["verdict"] == VERDICTS[told["verdict"]]


@pytest.mark.parametrize("files", [slice(1), slice(None)], ids=["log", "all"])
@pytest.mark.parametrize(
    ("name", "share"), [("tf2_keras_xplane", 0.997), ("tf2_session_default_allocator", 0.88)]
)
def test_lower_bounds(corpus, name, share, files):
    truth, allocator, _ = case(corpus, name, files)
    assert share * truth["peak_bytes"] <= allocator["peak_bytes"] <= truth["peak_bytes"]
    assert (allocator["peak_quality"], allocator["leaks"]) == ("lower_bound", [])
    assert len(allocator["steps"]) == truth["steps"]


def test_plain_eager(corpus):
    _, allocator, _ = case(corpus, "tf2_eager_unpairable")
    assert (allocator["peak_bytes"], allocator["leaks"]) == (None, [])


@pytest.mark.parametrize(
    ("name", "count", "sizes", "verdict", "raised"),
    [
        ("2017_too_large", 1, (286 << 20, 160_432_128, 21_853_696), "too_large", True),
        (
            "tf115_a100_survived",
            1,
            (2_069_364_736, 40_343_109_632, 36_149_322_240, 1_892_089_856),
            "fragmented",
            False,
        ),
        (
            "tf115_driver_refused",
            1,
            (616_562_688, 7_421_545_677, 755_930_624, 385_968_640),
            "pool_could_not_grow",
            True,
        ),
        ("tf115_4gpu", 6, (3_225_419_776, 6_473_580_544, 3_273_855_488), "exhausted", False),
        (
            "tf2_slurm",
            1,
            (512_000_000, 40_231_108_608, 39_851_412_480, 379_204_608),
            "exhausted",
            True,
        ),
        ("xla_2025", 1, (4 * 10**9, 18_995_773_440, 16 * 10**9, 2_995_773_440), "exhausted", True),
        ("jax_lsf", 1, (2_110_783_616, None, None, None), None, True),
    ],
)
def test_other_peoples_failures(corpus, name, count, sizes, verdict, raised):
    path = corpus / f"wild/oom_{name}.log.gz"
    ooms = answer("memory", path)["ooms"]
    found = [ooms[0][f"{key}_bytes"] for key in ("requested", "limit", "in_use", "largest_free")]
    assert tuple(found[: len(sizes)]) == sizes
    assert [(oom["verdict"], oom["raised"]) for oom in ooms] == [(verdict, raised)] * count
    assert [each["kind"] for each in answer("report", path)["findings"]].count("oom") == 1


def test_warnings_alone(corpus):
    result = answer("memory", corpus / "wild/warnings_only_8gpu.log.gz")
    (warning,) = result["warnings"]
    assert (result["ooms"], warning["count"], len(warning["allocators"])) == ([], 10, 5)


def test_a_memory_log_of_2017(corpus):
    found = answer("memory", corpus / "wild/logmemory_2017_gpu.log.gz")["allocators"]
    assert [each["name"] for each in found] == ["gpu_bfc", "cuda_host_bfc", "cpu"]
    # Sixteen are logged, and one more is known from an output.
    assert sum(each["allocations"] for each in found) == 17


def test_a_profile_agrees_with_tensorflows_own_summary(corpus):
    gpu = answer("memory", corpus / "wild/tf2_windows.xplane.pb.gz")["allocators"][0]
    sizes = [gpu[f"{key}_bytes"] for key in ("peak", "lifetime_peak", "limit")]
    assert (gpu["name"], sizes) == ("GPU_0_bfc", [262_545_664, 936_861_184, 3_136_972_391])


@pytest.mark.parametrize(
    ("name", "allocations"), [("tf2_v100x8", 1859), ("jax08_mi300x8", 115), ("xla_1080ti_x2", 10)]
)
def test_other_peoples_profiles_have_no_leaks(corpus, name, allocations):
    found = answer("memory", corpus / f"wild/xplane_{name}.xplane.pb.gz")["allocators"]
    assert sum(each["allocations"] for each in found) == allocations
    assert not any(each["leaks"] for each in found)
