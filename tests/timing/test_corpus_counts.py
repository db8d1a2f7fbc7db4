"""Counts and kernel times against sums made with TensorFlow's and JAX's own classes."""

from itertools import pairwise

import pytest

from tests.support.command import answer, health_codes

SESSION_CASES = [
    "cnn_timeline",
    "mlp_train",
    "ps_worker",
    "rnn_while",
    "two_devices",
    "planted_path",
]


def by_type(time):
    return {entry["op_type"]: (entry["count"], entry["total_ns"]) for entry in time["op_types"]}


def truth_by_type(run, unit="op_ns", scale=1):
    return {name: (sums["count"], sums[unit] * scale) for name, sums in run["by_op_type"].items()}


@pytest.mark.parametrize("case", SESSION_CASES)
def test_run_metadata(corpus, expected, case):
    for run in expected[case].get("runs", {"": expected[case].get("run")}).values():
        time = answer("time", corpus / "timing" / run["file"])
        assert by_type(time) == truth_by_type(run)
        assert sum(op["count"] for op in time["ops"]) == run["executions"]
        assert [step["duration_ns"] for step in time["steps"]] == [run["span_ns"]]


def test_a_timeline_gives_its_run_metadatas_counts(corpus, expected):
    case = expected["cnn_timeline"]
    time = answer("time", corpus / "timing" / case["timeline"]["file"])
    assert by_type(time) == truth_by_type(case["run"], "all_us", 1000)
    assert by_type(time)["_FusedConv2D"][0] == case["by_construction"]["convolutions_fused_or_not"]


def test_run_metadata_is_preferred_to_its_timeline(corpus, expected):
    time = answer("time", corpus / "timing" / "cnn_timeline")
    assert by_type(time) == truth_by_type(expected["cnn_timeline"]["run"])
    assert "source_not_used" in health_codes(time)


@pytest.mark.parametrize("name", ["base", "base_again", "slow"])
def test_event_files(corpus, expected, name):
    run = expected["regression_events"]["runs"][name]
    path = corpus / "timing" / run["file"]
    steps = answer("time", path)["steps"]
    assert {step["label"]: step["duration_ns"] for step in steps} == {
        tag: step["span_ns"] for tag, step in run["tags"].items()
    }
    assert by_type(answer("time", path, "--step", 3)) == truth_by_type(run["tags"]["step030"])


@pytest.mark.parametrize("case", ["keras_input_bound", "warm_function"])
def test_tensorflow_profiles(corpus, expected, case):
    for run in expected[case]["runs"].values():
        time = answer("time", corpus / "timing" / run["file"])
        found = by_type(time)
        assert {name: found[name] for name in run["by_op_type"]} == truth_by_type(run, "ps", 1e-3)
        marked = run["step_events"]
        ends = [
            marked[0]["offset_ps"],
            *(step["offset_ps"] + step["duration_ps"] for step in marked),
        ]
        assert [step["duration_ns"] * 1000 for step in time["steps"]] == [
            b - a for a, b in pairwise(ends)
        ]
        if run["iterator_wait_ps"]:
            assert [step["input_wait_ns"] * 1000 for step in time["steps"]] == [
                0,
                *run["iterator_wait_ps"],
            ]


def test_jax_profile(corpus, expected):
    case = expected["jax_mlp"]
    time = answer("time", corpus / "timing" / case["file"])
    assert {op["name"]: {"count": op["count"], "ns": op["total_ns"]} for op in time["ops"]} == case[
        "by_hlo_op"
    ]
    assert [step["duration_ns"] / 1e6 for step in time["steps"]] == pytest.approx(
        case["step_wall_ms"], rel=0.02
    )


@pytest.mark.parametrize(
    ("name", "is_missing"), [("cold", False), ("warm", True), ("warm_all_ops", False)]
)
def test_missing_cheap_ops_are_noticed(corpus, name, is_missing):
    time = answer("time", corpus / "timing" / "warm_function" / f"{name}.xplane.pb")
    assert ("cheap_ops_missing" in health_codes(time)) == is_missing


@pytest.mark.parametrize(
    "path",
    [
        *("cnn_timeline", "mlp_train", "rnn_while", "two_devices", "jax_mlp"),
        *("planted_path/before.runmeta.pb", "regression_events/base", "regression_events/slow"),
        *("keras_input_bound/fast_input.xplane.pb", "warm_function/cold.xplane.pb"),
    ],
)
def test_healthy_runs_get_nothing_above_info(corpus, path):
    report = answer("report", corpus / "timing" / path)
    assert {entry["severity"] for entry in report["findings"] + report["health"]} <= {"info"}


def test_keras_3_is_found_input_bound(corpus):
    report = answer("report", corpus / "timing" / "keras_input_bound" / "slow_input.xplane.pb")
    assert report["findings"][0]["kind"] == "input_bound"
    assert report["findings"][0]["subjects"][0] == "load"


def test_faster_input_is_predicted(corpus, expected):
    runs = expected["keras_input_bound"]["runs"]
    path = corpus / "timing" / runs["slow_input"]["file"]
    what_if = answer("time", path, "--speedup", "load=1000")["what_if"]
    assert (
        what_if["low_ns"]
        < runs["fast_input"]["script_batch_ms"]["median"] * 1e6
        < what_if["high_ns"]
        < 12e6
    )
    faster_model = answer("time", path, "--speedup", "*conv*=10")["what_if"]
    assert faster_model["predicted_ns"] == pytest.approx(faster_model["measured_ns"], rel=0.05)
