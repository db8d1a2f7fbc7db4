"""`kernels`, `compat`, `runtime` and kernel lookup."""

import json
import sys

import pytest

import stepscope
from stepscope.proto import AttrValue, KernelDef, KernelList
from tests.placement.graphs import feed, function, graph, node, saved, value_of
from tests.support.command import answer, health_codes
from tests.support.command import stepscope as run


def kernel(device_type, *dtypes, **fields):
    constraints = [{"name": "T", "allowed_values": value_of(list(dtypes))}] if dtypes else []
    return KernelDef(op="Mine", device_type=device_type, constraint=constraints, **fields)


def chosen(kernels, device_type="GPU", **attrs):
    runtime = stepscope.Runtime.load(KernelList(kernel=kernels))
    found = runtime.find_kernel(node("n", "Mine", **attrs), device_type)
    return None if found is None else kernels.index(found)


def test_lookup_rules():
    assert chosen([kernel("GPU", "int32"), kernel("GPU", "float32")], T="float32") == 1
    assert chosen([kernel("GPU", "float32")], T=["float32", "int32"]) is None
    assert chosen([kernel("GPU", "float32")], T=[]) == 0
    assert chosen([kernel("GPU"), kernel("GPU", priority=1)]) == 1
    assert chosen([kernel("DEFAULT", priority=9), kernel("GPU")]) == 1
    assert chosen([kernel("DEFAULT"), kernel("GPU", "int32")], T="float32") == 0
    assert chosen([kernel("DEFAULT")], "XLA_GPU_JIT") is None
    assert chosen([kernel("GPU", label="host")]) is None
    assert chosen([kernel("GPU"), kernel("GPU", label="host")], _kernel=b"host") == 1


@pytest.mark.parametrize(
    ("kernels", "attrs"),
    [
        ([kernel("GPU"), kernel("GPU"), kernel("GPU", priority=5)], {}),
        ([kernel("DEFAULT"), kernel("DEFAULT", priority=1)], {}),
        ([kernel("GPU", "float32")], {}),
        ([kernel("GPU", "float32")], {"T": 3}),
    ],
)
def test_lookup_errors(kernels, attrs):
    with pytest.raises(stepscope.StepscopeError):
        chosen(kernels, **attrs)


def test_lookup_fills_defaults_and_hands_out_copies():
    runtime, shape = stepscope.Runtime.load("tf2.22"), node("n", "Shape", T="float32")

    runtime.find_kernel(shape, "GPU").Clear()

    assert list(runtime.find_kernel(shape, "GPU").host_memory_arg) == ["output"]


def test_support_matrix():
    result = answer("kernels", "MatrixDeterminant", "--device", "cpu", "--device", "XLA_GPU_JIT")

    support = {row["dtype"]: row["device_types"] for row in result["support"]}
    assert support["float16"] == ["XLA_GPU_JIT"]
    assert support["complex64"] == ["CPU"]
    assert (
        "complex64   yes  -"
        in run("kernels", "MatrixDeterminant", "--device", "cpu", "--device", "XLA_GPU_JIT").out
    )


def test_filters():
    kernels = answer("kernels", "Gather*", "--device", "/gpu:0", "--dtype", "half")["kernels"]

    assert {kernel["op"] for kernel in kernels} == {"Gather", "GatherNd", "GatherV2"}
    assert all(kernel["constraints"]["Tparams"] == ["float16"] for kernel in kernels)
    assert answer("kernels", "AsString", "--device", "GPU")["kernels"] == []
    assert len(answer("kernels")["kernels"]) == 16624


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["matmul"], "did you mean MatMul"),
        (["tf.nn.relu"], "did you mean Relu"),
        (["Conv2d_backprop_inptu"], "did you mean Conv2DBackpropInput"),
        (["--device", "NPU"], "choose CPU, GPU"),
        (["--dtype", "real"], "is not a data type"),
    ],
)
def test_near_misses(arguments, words):
    outcome = run("kernels", *arguments)

    assert outcome.code == 2
    assert words in outcome.err


def test_gpu_kernels_of_a_cpu_build_are_a_health_error():
    [entry] = answer("kernels", "--runtime", "tf1.15", "--device", "GPU")["health"]

    assert (entry["code"], entry["severity"]) == ("cpu_build", "error")


@pytest.mark.parametrize("name", ["kept.pb", "kept.pbtxt", "kept.json"])
def test_the_needed_kernels_suffice_and_each_is_needed(samples, tmp_path, name):
    model, kept = samples / "string_lookup", tmp_path / name
    needed = answer("kernels", "--needed-by", model, "-o", kept)

    result = answer("compat", model, "--runtime", kept)

    assert result["compatible"]
    assert {"bare_kernel_list", "attrs_not_checked"} == health_codes(result)
    assert {"LookupTableFindV2", "_Send"} < {kernel["op"] for kernel in needed["kernels"]}
    assert (
        "Dawsn"
        in run("compat", samples / "newer_ops", "--runtime", kept, "--json").json["missing_kernels"]
    )


def test_kernels_logged_by_tensorflow_are_a_runtime(tmp_path):
    line = 'OpKernel (\'op: "Mine" device_type: "CPU" host_memory_arg: "x"\')'
    (tmp_path / "log").write_text(f"2018-01-01 10:00:00.1: I op_kernel.cc:1] {line}\n" * 2)

    [found] = answer("kernels", "--runtime", tmp_path / "log")["kernels"]
    report = answer("report", tmp_path / "log")

    assert (found["op"], found["host_memory_args"]) == ("Mine", ["x"])
    assert (report["findings"], health_codes(report)) == ([], {"kernel_registrations"})


def test_compat_lists_everything_at_once(samples):
    outcome = run("compat", samples / "newer_ops", "--runtime", "tf1.15", "--json")

    assert outcome.code == 1
    assert outcome.json["missing_ops"] == [
        "Dawsn",
        "DisableCopyOnRead",
        "TensorScatterMax",
        "Xlog1py",
    ]
    assert outcome.json["unknown_attrs"] == [
        "GatherNd.bad_indices_policy",
        "VarHandleOp.debug_name",
    ]
    assert [p["subject"] for p in outcome.json["problems"] if not p["in_signatures"]] == [
        "DisableCopyOnRead"
    ]
    assert run("compat", samples / "newer_ops").out.startswith("Compatible with tf2.22")


def test_compat_checks_kernels_values_and_removals(tmp_path):
    model = graph(
        feed("x", "float16", _private=1),
        node("det", "MatrixDeterminant", "x", T="float16"),
        node("relu", "Relu6", "x", T="qint8"),
        node("neg", "Neg", "x"),
        node("old", "BatchMatrixDiag", "x", T="float32"),
        node("sum", "AccumulateNV2", "x", T="float16", N=1, shape=AttrValue(shape={})),
    )
    model.versions.producer = 100

    outcome = run("compat", saved(tmp_path, model), "--json")

    assert {(p["kind"], p["subject"]) for p in outcome.json["problems"]} == {
        ("missing_kernel", "MatrixDeterminant"),
        ("invalid_value", "Relu6.T"),
        ("missing_attr", "Neg.T"),
        ("removed_op", "BatchMatrixDiag"),
    }
    assert "only for T=float32" in " ".join(run("compat", tmp_path / "graph.pb").out.split())


@pytest.mark.parametrize(("preferred", "missing"), [(b"GPU", []), (b"CPU", ["CudnnRNN"])])
def test_a_function_for_another_device_needs_no_kernel(tmp_path, preferred, missing):
    body = function("lstm", {}, [node("rnn", "CudnnRNN", T="float32")], {})
    body["attr"] = {"api_preferred_device": AttrValue(s=preferred)}
    model = saved(tmp_path, graph(node("start", "NoOp"), functions=[body]))

    assert run("compat", model, "--device", "CPU", "--json").json["missing_kernels"] == missing


def test_runtime_list():
    runtimes = answer("runtime", "list")["runtimes"]

    assert [(r["name"], r["gpu_build"], r["ops"]) for r in runtimes] == [
        ("tf2.22", True, 1911),
        ("tf1.15", False, 1393),
    ]


def test_a_version_1_dump_still_loads(samples, tmp_path):
    model = saved(
        tmp_path,
        graph(
            feed("x"),
            node("text", "AsString", "x", T="float32"),
            node("det", "MatrixDeterminant", "x", T="float32"),
        ),
    )

    result = answer("place", model, "--runtime", samples / "runtime_v1.json")

    assert [result["placement"][name][-5:] for name in ("text", "det")] == ["CPU:0", "GPU:0"]
    assert health_codes(result) == {"inferred_traits"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "format version 2"),
        ({"kernel_list": "!"}, "damaged"),
        ({"op_list": 3}, "damaged"),
        ({"device_priorities": {"CPU": "high"}}, "damaged"),
        ({"format": "other"}, "not a file of `stepscope runtime dump`"),
    ],
)
def test_newer_and_damaged_dumps_are_refused(samples, tmp_path, change, words):
    dump = json.loads((samples / "runtime_v1.json").read_text()) | change
    (tmp_path / "dump").write_text(json.dumps(dump))

    outcome = run("kernels", "--runtime", tmp_path / "dump")

    assert outcome.code == 2
    assert words in outcome.err


def test_a_failed_dump_leaves_the_old_file(tmp_path):
    (tmp_path / "dump").write_text("old")

    missing = run("runtime", "dump", "-o", tmp_path / "dump", "--python", tmp_path / "python")
    failing = run(
        "runtime",
        "dump",
        "-o",
        tmp_path / "dump",
        "--python",
        sys.executable,
        "--import",
        "no_such_ops",
    )

    assert (missing.code, failing.code) == (2, 2)
    assert "cannot run" in missing.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_dumping_tensorflow_1_gives_the_bundled_runtime(tf1, tmp_path):
    dump = tmp_path / "mine.json.gz"

    [summary] = answer("runtime", "dump", "-o", dump, "--python", tf1.python)["runtimes"]

    assert (summary["gpu_build"], summary["ops"], summary["inferred_from"]) == (
        False,
        1393,
        "tf1.15",
    )
    assert (
        answer("kernels", "--runtime", dump)["kernels"]
        == answer("kernels", "--runtime", "tf1.15")["kernels"]
    )


def test_dumping_tensorflow_2_includes_xlas_late_kernels(tf2, tmp_path):
    [summary] = answer("runtime", "dump", "-o", tmp_path / "mine", "--python", tf2.python)[
        "runtimes"
    ]

    assert (summary["gpu_build"], summary["kernels"]) == (True, 16624)


def test_an_attribute_that_tensorflow_2_would_ignore_is_still_incompatible(tmp_path):
    result = run("compat", saved(tmp_path, graph(feed("x", novel=3))), "--json").json

    assert (result["compatible"], result["unknown_attrs"]) == (False, ["Placeholder.novel"])
    assert health_codes(result) == {"unknown_attrs_ignored"}
