"""Other people's GPU and TPU traces, against the facts verified for them."""

import pytest

from tests.support.command import answer, stepscope


@pytest.fixture
def devices(corpus):
    def read(name):
        time = answer("time", corpus / "wild" / f"{name}.gz")
        return {device["name"].rpartition("/device:")[2]: device for device in time["devices"]}

    return read


@pytest.mark.parametrize(
    ("name", "device", "count", "total_ns"),
    [
        ("xplane_tf2_v100x8.xplane.pb", "GPU:4", 665, 14_825_385),
        ("xplane_xla_1080ti_x2.xplane.pb", "GPU:0", 1, 1920),
        ("xplane_xla_1080ti_x2.xplane.pb", "GPU:1", 1, 1888),
        ("tf2_windows.xplane.pb", "GPU:0", 109, 27_187_502),
        ("tf2_windows.trace.json", "GPU:0", 109, 27_187_502),
        ("timeline_tf1_gpu_a.json", "GPU:0", 22, 98_000),
        ("timeline_tf1_gpu_b.json", "GPU:0", 7, 3_416_000),
        ("runmeta_v100_multi.json", "GPU:0", 18, 1_402_000),
        ("runmeta_v100_multi.json", "GPU:1", 9, 681_000),
        ("runmeta_gpu_streams.json", "GPU:0", 45, 6_113_766_000),
        ("runmeta_gpu_streams.timeline.json", "GPU:0", 45, 6_113_766_000),
        ("runmeta_2017_gpu.pbtxt", "GPU:0", 0, 0),
    ],
)
def test_kernels(devices, name, device, count, total_ns):
    found = devices(name)[device]
    assert (found["kernel_count"], found["kernel_ns"]) == (count, total_ns)


@pytest.mark.parametrize(
    ("name", "launch_ns"),
    [
        ("timeline_tf1_gpu_a.json", 1_051_000),
        ("timeline_tf1_gpu_b.json", 689_444_000),
        ("runmeta_gpu_streams.timeline.json", 5_133_000),
    ],
)
def test_launch_time_is_kept_apart(devices, name, launch_ns):
    assert devices(name)["GPU:0"]["launch_ns"] == launch_ns


def test_copies_are_kept_apart(devices):
    assert devices("runmeta_2017_gpu.pbtxt")["GPU:0"]["copy_count"] == 20
    legacy = devices("xplane_jax_mi300_legacy.xplane.pb")
    assert (
        legacy["GPU:0"]["copy_count"],
        legacy["GPU:0"]["kernel_count"],
        legacy["GPU:7"]["kernel_count"],
    ) == (53, 0, 25)


def test_copies_between_gpus(corpus):
    import stepscope as api

    rows = api.load(corpus / "wild" / "runmeta_v100_multi.json.gz").sql(
        "select count(*) from ops where op_type = 'MemcpyD2D'"
    )
    assert rows.frame.item() == 18


def test_every_gpu_of_eight(devices):
    found = devices("xplane_jax08_mi300x8.xplane.pb")
    assert [found[f"GPU:{index}"]["kernel_count"] for index in range(8)] == [60] + [25] * 7


def test_steps(corpus, devices):
    assert devices("xplane_tf2_v100x8.xplane.pb")["GPU:4"]["span_ns"] == 19_865_491
    steps = answer("time", corpus / "wild" / "tf2_windows.xplane.pb.gz")["steps"]
    assert [step["duration_ns"] for step in steps] == [992_212_659]


def test_tpu(corpus):
    time = answer("time", corpus / "wild" / "xplane_tpu_v6e.xplane.pb.gz")
    assert time["devices"][0]["kernel_count"] == 1504
    assert len(time["steps"]) == 100
    assert time["steps"][0]["outlier"] == "warm_up"
    assert {op["count"] for op in time["ops"] if op["name"] == "broadcast_add_fusion"} == {400}


def test_a_profile_saved_as_text_is_refused(corpus):
    outcome = stepscope("time", corpus / "wild" / "xplane_tpu_v6e_utf8_damaged.xplane.pb.gz")
    assert outcome.code == 2
    assert "saved as UTF-8 text" in outcome.err
