"""Agreement with the stored verdicts of TensorFlow's own lookup, Placer and loader."""

import gzip
import json

import pytest
from google.protobuf.json_format import ParseDict

import stepscope
from stepscope.graph.runtime import in_host_memory
from stepscope.graph.runtime_file import bundled_runtime
from stepscope.proto import KernelList, NodeDef, OpList
from tests.support.command import answer
from tests.support.command import stepscope as run

VERSIONS = ["tf2.22", "tf1.15"]


def unpacked(corpus, name):
    return gzip.decompress((corpus / "placement" / name).read_bytes())


def rows(corpus, name):
    return [json.loads(line) for line in unpacked(corpus, f"lookup/{name}.jsonl.gz").splitlines()]


def check_lookup(runtime, kernels, row):
    node = ParseDict({"op": row["op"], "attr": row["attr"]}, NodeDef())
    if row.get("miss") == "error":
        with pytest.raises(stepscope.StepscopeError):
            runtime.find_kernel(node, row["device_type"])
    else:
        expected = kernels.kernel[row["kernel_index"]] if row["found"] else None
        assert runtime.find_kernel(node, row["device_type"]) == expected, row
    return node


@pytest.mark.parametrize("version", VERSIONS)
def test_bundled_runtimes_are_the_real_ones(corpus, version):
    runtime = bundled_runtime(version)
    facts = json.loads((corpus / f"placement/registry/{version}.runtime.json").read_text())
    ops = OpList.FromString(unpacked(corpus, f"registry/{version}.ops.pb.gz"))

    assert runtime.kernel_list.SerializeToString() == unpacked(
        corpus, f"registry/{version}.kernels.pb.gz"
    )
    assert {op.name: [a.name for a in op.attr] for op in ops.op} == {
        op.name: [a.name for a in op.attr] for op in runtime.op_list.op
    }
    assert runtime.traits.exempt_ops == set(facts["exempt_from_resource_input_colocation"])
    for kind, expected in facts["device_types"].items():
        assert runtime.traits.priority(kind) == expected["priority"]
        assert (kind in runtime.traits.symbolic_types) == expected["symbolic"]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_lookup(corpus, version):
    public, runtime = stepscope.Runtime.load(version), bundled_runtime(version)
    for row in rows(corpus, version):
        node = check_lookup(public, runtime.kernel_list, row)
        if row.get("miss") in ("no_kernel", "attr_mismatch"):
            mismatched = runtime.lookup(node, row["device_type"]).mismatched
            assert bool(mismatched) == (row["miss"] == "attr_mismatch"), row
        if "mem_in" in row:
            kernel, slots = runtime.find_kernel(node, row["device_type"]), runtime.ops.slots(node)
            for side, key, found in zip(
                ("input", "output"), ("mem_in", "mem_out"), slots, strict=True
            ):
                on_host = in_host_memory(node, kernel, found, side)
                assert on_host == [memory == "H" for memory in row[key]], row


def test_ties_priorities_and_bad_constraints(corpus):
    for row in rows(corpus, "made_up"):
        kernels = ParseDict({"kernel": row["kernels"]}, KernelList())
        check_lookup(stepscope.Runtime.load(kernels), kernels, row)


def test_every_placer_run(placer_runs):
    for label, version, graph, expected in placer_runs:
        result = stepscope.place(
            graph, version, expected["devices"], expected["soft"], expected["default_device"]
        )
        assert result.placement == expected.get("placement"), label
        if result.error:
            assert (result.error.kind, result.error.node) == (expected["kind"], expected["node"]), (
                label
            )
            assert result.error.causes, label


def test_every_node_can_be_explained(placer_runs):
    for label, version, graph, expected in placer_runs[::7]:
        for node in graph.node[:8]:
            options = expected["devices"], expected["soft"], expected["default_device"]
            why = stepscope.place(graph, version, *options, why=node.name).why
            assert why.device == expected.get("placement", {}).get(node.name), label
            assert len(why.reasons) >= 2, label


def test_the_placers_own_messages_lead_to_the_same_cause(placer_runs, tmp_path):
    """The log reader sees only TensorFlow's text and `place` only the graph."""
    compared = 0
    for label, version, graph, expected in placer_runs:
        if "error" not in expected:
            continue
        (tmp_path / "error.txt").write_text(expected["error"])
        capture = stepscope.load(tmp_path / "error.txt")
        [finding] = [finding for finding in capture.findings() if finding.severity == "error"]
        options = expected["devices"], expected["soft"], expected["default_device"]
        error = stepscope.place(graph, version, *options).error
        lacks_kernel = error.kind in ("no_kernel", "invalid_node", "op_not_registered")
        assert finding.kind == ("missing_kernel" if lacks_kernel else "placement_error"), label
        if "cannot run on" in error.title and "Colocation Debug" in expected["error"]:
            ops = {node.op for node in graph.node if node.name in error.causes}
            if "kernel" in error.explanation and error.kind != "request_unsatisfiable":
                assert ops & set(finding.subjects), label
                compared += 1
        elif error.title.startswith("No device matches"):
            assert "no such device" in finding.title, label
        elif error.node:
            assert error.node in finding.subjects, label
    assert compared > 10


def test_saved_model_verdicts(corpus):
    folder = corpus / "placement/saved_models"
    for name, verdict in json.loads((folder / "verdict_of_tf1.15.json").read_text()).items():
        outcome = run("compat", folder / name, "--runtime", "tf1.15", "--json")
        assert outcome.code == (0 if verdict["loads"] else 1)
        assert outcome.json["compatible"] == verdict["loads"]
        assert outcome.json["missing_ops"] == verdict["missing_ops"]
        assert outcome.json["unknown_attrs"] == verdict["unknown_attrs"]
        assert answer("compat", folder / name)["compatible"]


def test_needed_kernels_cover_selective_registration(corpus, tmp_path):
    classes = json.loads(unpacked(corpus, "registry/tf2.22.kernel_classes.json.gz"))
    kernels = bundled_runtime("tf2.22").kernel_list.kernel
    class_of = {k.SerializeToString(): name for k, name in zip(kernels, classes, strict=True)}
    for path in (corpus / "placement/placer").glob("tf2.22-*/expected.json"):
        if selective := json.loads(path.read_text()).get("selective"):
            model = path.with_name("graph.pb.gz")
            answer("kernels", "--needed-by", model, "-o", tmp_path / "kept.pb")
            kept = {
                (kernel.op, class_of[kernel.SerializeToString()].replace(" ", ""))
                for kernel in KernelList.FromString((tmp_path / "kept.pb").read_bytes()).kernel
                if kernel.op not in ("NoOp", "_Send", "_Recv")
            }
            wanted = {(op, name.replace(" ", "")) for op, name in selective if op != "NoOp"}
            if "parameter_server" in str(path):
                # TensorFlow's tool finds no CPU kernel for a node that requests only a job.
                assert dict(kept).keys() > dict(wanted).keys()
            else:
                assert kept == wanted, path


@pytest.mark.parametrize("version", VERSIONS)
def test_placement_logs_agree_with_place(corpus, version):
    folder = corpus / "placement/samples"
    graph = folder / f"{version}.logged_graph.pb"
    devices = folder / f"{version}.session_list_devices.txt"
    placed = answer("place", graph, "--runtime", version, "--devices", devices, "--soft")[
        "placement"
    ]
    for stream in ("stdout", "stderr"):
        log = folder / f"{version}.log_device_placement.{stream}.txt"
        text = log.read_text()
        assert all(f"\n{node}: " in "\n" + text.replace("] ", "\n") for node in placed)
        [summary] = [f for f in answer("report", log)["findings"] if f["kind"] == "placement_log"]
        assert "on CPU:1" in summary["title"]
    logged = [
        line.split(": ")
        for line in log.with_name(log.name.replace("err", "out")).read_text().splitlines()
    ]
    # Eager functions that ran later reuse some names, so each node's first line counts.
    first = {parts[0]: parts[2] for parts in reversed(logged) if len(parts) == 3}
    assert placed == {node: first[node] for node in placed}


def test_sample_errors_name_the_op_or_node(corpus):
    expected = {
        "cannot_assign_device": ("placement_error", ["mul"]),
        "cannot_assign_no_kernel": ("placement_error", ["AsString", "a"]),
        "cannot_colocate": ("placement_error", ["b", "a"]),
        "no_opkernel": ("missing_kernel", ["MatrixDeterminant", "a"]),
        "no_opkernel_function": ("missing_kernel", ["MatrixDeterminant", "a"]),
        "no_opkernel_eager": ("missing_kernel", ["MatrixDeterminant"]),
        "op_not_registered": ("missing_kernel", ["MyCustomOp"]),
    }
    for path in (corpus / "placement/samples").glob("*.error_*.txt"):
        finding = answer("report", path)["findings"][0]
        assert (finding["kind"], finding["subjects"]) == expected[path.stem.split("error_")[1]]


def test_sample_device_lists(corpus):
    for path in (corpus / "placement/samples").glob("*list*devices*.txt"):
        devices = answer("devices", path)["devices"]
        assert devices[0]["name"].endswith("/device:CPU:0"), path
        assert sum(device["type"] == "GPU" for device in devices) == (
            4 if "4gpu" in path.name else 0
        )


def test_other_peoples_devices(corpus):
    rocm = answer("devices", corpus / "wild/devices_rocm_2gpu.txt.gz")
    assert [gpu["memory_limit_bytes"] for gpu in rocm["devices"][1:]] == [8048869376, 300941312]
    assert [finding["kind"] for finding in rocm["findings"]] == ["small_gpu"]

    linked = answer("devices", corpus / "wild/oom_tf115_a100_survived.log.gz")
    assert [len(gpu["links"]) for gpu in linked["devices"]] == [1, 1]
    assert len(answer("devices", corpus / "wild/warnings_only_8gpu.log.gz")["unlinked_gpus"]) == 28
    assert answer("devices", corpus / "wild/oom_jax_lsf.log.gz")["no_gpu"] is None
