"""Paths and predictions on real traces of sleeps, whose truth is planted."""

import pytest

from stepscope import proto
from tests.support.command import answer, health_codes, stepscope
from tests.support.traces import CPU, MS, Node, add_record, executed, saved


def long_ops(time):
    return [
        entry["name"].rpartition("/")[2]
        for entry in time["critical_path"]
        if entry["op_type"].startswith("PyFunc")
    ]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("planted_before.runmeta.pb", ["load", "encode", "attend", "decode", "loss"]),
        ("planted_after_path_switch.runmeta.pb", ["load", "augment_big", "loss"]),
        ("two_devices.runmeta.pbtxt", ["stage0", "stage1", "stage2"]),
        ("branches.xplane.pb", ["load", "encode", "decode", "loss"]),
        ("session_loop.runmeta.pb", ["cell", "gate"] * 5),
        ("session_loop.timeline.json", ["cell", "gate"] * 5),
        ("loop.xplane.pb", ["cell_nap"] * 5),
        ("session_calls.runmeta.pb", ["before", *["first_inner", "second_inner"] * 2, "after"]),
        ("nested.xplane.pb", ["inner_nap", "inner_nap", "outer_nap"]),
    ],
)
def test_planted_paths(traces, name, path):
    assert long_ops(answer("time", traces / f"{name}.gz")) == path


def test_the_path_crosses_tasks(traces):
    time = answer("time", traces / "ps_worker.runmeta.pb.gz")
    wanted = [
        "edge_4_fwd/ReadVariableOp",
        "fwd",
        "host_work",
        "grad",
        "edge_9_grad",
        "AssignSubVariableOp",
    ]
    assert [entry["name"] for entry in time["critical_path"] if entry["name"] in wanted] == wanted
    assert time["breakdown"]["transfer_ns"] == 4_080_000 + 3_554_000


def test_the_heaviest_op_can_have_slack(traces):
    time = answer("time", traces / "planted_before.runmeta.pb.gz")
    assert time["ops"][0]["name"] == "augment_big"
    assert time["ops"][0]["slack_ns"] == pytest.approx(30 * MS, rel=0.05)
    assert not {"_SOURCE", "_retval_loss_0_0"} & {entry["name"] for entry in time["critical_path"]}


def test_a_profile_without_its_graphs_says_that_it_infers(traces):
    time = answer("time", "-", stdin=(traces / "branches.xplane.pb.gz").read_bytes())
    assert long_ops(time) == ["load", "encode", "decode", "loss"]
    assert "inferred_dependencies" in health_codes(time)
    assert "inferred_dependencies" not in health_codes(
        answer("time", traces / "branches.xplane.pb.gz")
    )


@pytest.mark.parametrize(
    ("rerun", "speedups"),
    [("critical", ["encode=2"]), ("decoy", ["augment_big=10"]), ("path_switch", ["??code=10"])],
)
def test_predictions_match_real_reruns(traces, rerun, speedups):
    real_ns = answer("time", traces / f"planted_after_{rerun}.runmeta.pb.gz")["steps"][0][
        "duration_ns"
    ]
    what_if = answer(
        "time", traces / "planted_before.runmeta.pb.gz", *(f"--speedup={text}" for text in speedups)
    )["what_if"]
    assert what_if["predicted_ns"] == pytest.approx(real_ns, rel=0.02)
    assert what_if["low_ns"] < real_ns < what_if["high_ns"]


def test_one_thread_runs_everything_in_turn(traces):
    what_if = answer("time", traces / "planted_before.runmeta.pb.gz", "--threads", 1)["what_if"]
    assert what_if["predicted_ns"] == pytest.approx(167 * MS, rel=0.01)


def test_a_calls_body_speeds_up_with_it(traces):
    what_if = answer(
        "time", traces / "session_calls.runmeta.pb.gz", "--speedup", "*PartitionedCall*=2"
    )["what_if"]
    assert what_if["measured_ns"] - what_if["predicted_ns"] == pytest.approx(11 * MS, rel=0.15)


def test_a_limit_on_parallel_iterations_is_inferred(tmp_path):
    """No label shows the limit, but each iteration became ready only when the last one ended."""
    run = executed([Node("start", 1000)])
    for iteration in range(10):
        begins = 1000 + iteration * 10 * MS
        add_record(run.step_stats, CPU, "body", "body = Work(start)", begins, 10 * MS, begins)
    path = saved(run, tmp_path / "step")
    assert answer("time", path, "--threads", 8)["what_if"]["predicted_ns"] == 100 * MS + 1000
    assert answer("time", path, "--speedup", "body=2")["what_if"]["predicted_ns"] == pytest.approx(
        50 * MS, rel=0.01
    )


def test_a_long_wait_for_a_thread_is_not_taken_for_a_dependency(tmp_path):
    """One thread pauses briefly between ten short ops, and only then runs the long one."""
    stats = proto.StepStats()
    for turn in range(10):
        add_record(stats, CPU, f"short{turn}", f"short{turn} = Work()", turn * MS, MS - 20_000)
    add_record(stats, CPU, "long", "long = Work()", 10 * MS, 20 * MS)
    time = answer("time", saved(stats, tmp_path / "step"))
    assert [entry["name"] for entry in time["critical_path"]] == ["long"]
    assert time["breakdown"]["thread_wait_ns"] == pytest.approx(10 * MS, rel=0.03)


def test_a_poor_replay_declines(tmp_path):
    """The threads idled between the links of two chains with long ops ready; a replay won't."""
    stats = proto.StepStats()
    for chain in "ab":
        for link in range(10):
            label = f"{chain}{link} = Work({chain}{link - 1})"
            add_record(stats, CPU, f"{chain}{link}", label, link * 3 * MS, 3 * MS - 200_000)
        add_record(stats, CPU, f"long_{chain}", f"long_{chain} = Work()", 30 * MS, 30 * MS, 0)
    add_record(stats, CPU, "fetch", "fetch = IteratorGetNext(a9)", 30 * MS, 30 * MS)
    what_if = answer("time", saved(stats, tmp_path / "step"), "--speedup", "a*=2")["what_if"]
    assert abs(what_if["replay_error"]) > 0.15
    assert (what_if["predicted_ns"], what_if["low_ns"], what_if["high_ns"]) == (None, None, None)
    assert "off by" in what_if["declined"]


def test_threads_are_declined_without_a_graph(traces):
    what_if = answer("time", traces / "session_profiled.xplane.pb.gz", "--threads", 4)["what_if"]
    assert what_if["predicted_ns"] is None
    assert "executed graph" in what_if["declined"]


@pytest.mark.parametrize(
    "speedup", ["encode", "=2", "encode=fast", "encode=0", "encode=-1", "encode=nan", "nothing=2"]
)
def test_a_wrong_speedup_is_explained(traces, speedup):
    outcome = stepscope("time", traces / "planted_before.runmeta.pb.gz", "--speedup", speedup)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
