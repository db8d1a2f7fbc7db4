"""`stepscope place` and `stepscope.place`."""

import gzip
import random

import pytest
from google.protobuf import json_format, text_format

import stepscope
from stepscope.proto import AttrValue, GraphDef, MetaGraphDef, SavedModel
from tests.placement.graphs import (
    CPU,
    GPU,
    GPU1,
    call,
    feed,
    function,
    graph,
    node,
    saved,
    variable,
)
from tests.support.command import answer, health_codes
from tests.support.command import stepscope as run


def place(*nodes, functions=(), devices=(CPU, GPU), **options):
    return stepscope.place(graph(*nodes, functions=functions), "tf2.22", devices, **options)


def test_the_cause_is_not_the_node_that_tensorflow_names(samples):
    outcome = run("place", samples / "counter.pbtxt", "--json")

    assert outcome.code == 1
    assert outcome.json["placement"] is None
    assert outcome.json["soft_would_place"] is True
    error = outcome.json["error"]
    assert (error["kind"], error["node"], error["causes"]) == (
        "no_kernel_on_requested_type",
        "read",
        ["count"],
    )
    assert run("place", samples / "counter.pbtxt").out.startswith(
        "error   count (ResourceCountUpTo)"
    )


def test_soft_placement_moves_the_whole_group_and_costs_a_copy(samples):
    result = answer("place", samples / "counter.pbtxt", "--soft", "--why", "read:0")

    assert result["placement"] == {"steps": CPU, "read": CPU, "count": CPU, "progress": GPU}
    reasons = {f["node"]: (f["reason"], f["blocker"]) for f in result["fallbacks"]}
    assert reasons == {
        "count": ("no_kernel", "count"),
        "read": ("colocated", "count"),
        "steps": ("colocated", "count"),
    }
    [copy] = result["copies"]
    assert (copy["tensor"], copy["direction"], copy["bytes"]) == ("read:0", "host_to_device", 8)
    chain = " ".join(result["why"]["reasons"])
    assert "read is tied to steps" in chain
    assert "steps is tied to count" in chain


def test_a_keras_export_is_answered_from_inside_its_functions(samples):
    result = answer("place", samples / "string_lookup", "--devices", samples / "four_gpus.txt")

    inner = {name: device for body in result["functions"].values() for name, device in body.items()}
    assert inner["net/dense/MatMul"] == GPU
    assert not any("traced_save" in name for name in result["functions"])
    assert [f["op_type"] for f in result["fallbacks"] if f["reason"] == "no_kernel"] == [
        "HashTableV2",
        "LookupTableFindV2",
    ]
    assert ("net/lookup/Identity:0", "host_to_device") in [
        (c["tensor"], c["direction"]) for c in result["copies"]
    ]
    assert "net/dense/MatMul" in run("place", samples / "string_lookup", "--nodes").out


@pytest.mark.parametrize("name", ["LookupTableFindV2", "net/lookup/…ookup/LookupTableFindV2"])
def test_why_takes_a_name_as_it_is_printed_or_its_end(samples, name):
    why = answer("place", samples / "string_lookup", "--why", name)["why"]

    assert why["node"] == "net/lookup/hash_table_Lookup/LookupTableFindV2"


@pytest.mark.parametrize("command", [["place"], ["transfer", "plan", "--target", "GPU"]])
def test_a_model_without_signatures_is_not_passed_off_as_answered(samples, tmp_path, command):
    model = SavedModel.FromString((samples / "string_lookup/saved_model.pb").read_bytes())
    assert "no_signatures" not in health_codes(answer(*command, saved(tmp_path, model)))
    for name in ("serve", "serving_default"):
        del model.meta_graphs[0].signature_def[name]

    assert "no_signatures" in health_codes(answer(*command, saved(tmp_path, model)))


def test_a_fallback_names_the_type_that_has_a_kernel():
    [fallback] = place(feed("x", "int32"), node("y", "MatMul", "x", "x", T="int32")).fallbacks

    assert (fallback.node, fallback.reason) == ("y", "dtype")
    assert "float32" in fallback.supported["T"]
    assert "int32" not in fallback.supported["T"]


def test_int32_kernels_keep_their_data_on_the_host():
    result = place(
        feed("x"),
        node("whole", "Cast", "x", SrcT="float32", DstT="int32"),
        node("sum", "AddV2", "whole", "whole", T="int32"),
        why="sum",
    )

    assert result.placement["sum"] == GPU
    assert [(c.tensor, c.direction, c.cause) for c in result.copies] == [
        ("whole:0", "device_to_host", "host_memory")
    ]
    assert "host memory" in result.why.reasons[-1]


NEGATE = function(
    "negate", {"x": "float32"}, [node("neg", "Neg", "x", T="float32")], {"neg:y:0": "float32"}
)


def test_a_body_inherits_its_callers_request():
    caller = call("f", "negate", {"x": "float32"}, ["float32"], device="/gpu:1")
    result = place(feed("x"), caller, functions=[NEGATE], devices=[CPU, GPU, GPU1])

    assert result.functions == {"negate": {"neg": GPU1}}


def test_copies_are_followed_through_calls():
    result = place(
        feed("x"),
        call("f", "negate", {"x": "float32"}, ["float32"]),
        node("text", "AsString", "f", T="float32"),
        functions=[NEGATE],
    )

    assert [(c.tensor, c.function, c.consumer) for c in result.copies] == [
        ("neg:0", "negate", "text")
    ]


def test_a_body_that_cannot_be_placed_is_reported_beside_the_placers_verdict():
    body = [node("det", "MatrixDeterminant", "x", T="float16")]
    broken = function("f", {"x": "float16"}, body, {"det:output:0": "float16"})
    nodes = feed("x", "float16"), call("call", "f", {"x": "float16"}, ["float16"])

    result = place(*nodes, functions=[broken]).to_dict()

    assert result["error"] is None
    assert result["functions"] == {"f": None}
    assert [(e["function"], e["causes"]) for e in result["function_errors"]] == [("f", ["det"])]
    assert "function_not_placed" in health_codes(result)

    nodes[1].attr["_XlaMustCompile"].b = True
    assert health_codes(place(*nodes, functions=[broken]).to_dict()) == {"compiled_function"}


def test_a_function_that_returns_a_resource_binds_its_caller():
    body = [node("same", "Identity", "r", T="resource", device="/cpu:0")]
    result = place(
        variable("v"),
        call("f", "forward", {"v": "resource"}, ["resource"]),
        node("read", "ReadVariableOp", "f", dtype="float32"),
        functions=[function("forward", {"r": "resource"}, body, {"same:output:0": "resource"})],
    )

    assert result.placement == {"v": CPU, "f": GPU, "read": CPU}


def test_a_recursive_function_ends():
    body = [call("again", "loop", {"r": "resource"}, ["resource"])]
    loop = function("loop", {"r": "resource"}, body, {"again:output:0": "resource"})
    nodes = variable("v"), call("f", "loop", {"v": "resource"}, ["resource"])

    result = place(*nodes, node("read", "ReadVariableOp", "f", dtype="float32"), functions=[loop])

    assert result.functions == {"loop": {"again": GPU}}


def test_long_chains_need_no_recursion():
    chain = [
        node(f"n{at + 1}", "Identity", f"n{at}", T="variant", beside=[f"n{at}"])
        for at in range(5000)
    ]
    start = node(
        "n0", "EmptyTensorList", "size", "size", element_dtype="string", shape_type="int32"
    )

    result = place(feed("size", "int32"), start, *chain, why="n5000")

    assert set(result.placement.values()) == {CPU}


@pytest.mark.parametrize(
    ("nodes", "kind", "causes"),
    [
        ([node("a", "Mine"), node("b", "Yours")], "op_not_registered", ("a", "b")),
        ([feed("a", device="GPU:0")], "malformed_device", ("a",)),
        ([feed("a", device="/device:cpu:0")], "unknown_device", ("a",)),
        ([feed("x"), node("a", "Neg", "x")], "invalid_node", ("a",)),
        ([feed("x"), node("a", "TopK", "x", T="float32", k=1)], "kernel_lookup_failed", ("a",)),
        (
            [
                feed("a", device="/cpu:0"),
                feed("b", beside=["a"]),
                feed("c", device="/gpu:0", beside=["b"]),
            ],
            "colocation_device_conflict",
            ("c", "a"),
        ),
        (
            [variable("v", device="/gpu:7"), node("r", "ReadVariableOp", "v", dtype="float32")],
            "group_unsatisfiable",
            ("v",),
        ),
    ],
)
def test_errors(nodes, kind, causes):
    error = place(*nodes).error

    assert (error.kind, error.causes) == (kind, causes)


def test_another_job_may_have_a_kernel_that_this_one_lacks():
    remote = "/job:ps/replica:0/task:0/device:CPU:0"
    nodes = feed("x"), node("sum", "AccumulateNV2", "x", T="float32", N=1, device="/job:ps")

    assert place(*nodes, devices=[CPU, remote], default_device=CPU).placement["sum"] == remote
    failed = place(*nodes, devices=[CPU, remote]).to_dict()
    assert failed["error"]["kind"] == "no_kernel"
    assert "rewritten_before_placement" in health_codes(failed)


def test_random_placements_keep_their_promises():
    """Whatever is requested, a soft placement keeps resources together and has kernels."""
    runtime, chance = stepscope.Runtime.load(), random.Random(6)
    for _ in range(100):
        requests = [
            chance.choice(["", "/cpu:0", "/gpu:0", "/gpu:5", "/device:GPU"]) for _ in range(12)
        ]
        nodes = [variable(f"v{at}", "int64", device=requests.pop()) for at in range(3)]
        for at, request in enumerate(requests):
            op, attrs = chance.choice(
                [("ReadVariableOp", {"dtype": "int64"}), ("ResourceCountUpTo", {"T": "int64"})]
            )
            nodes.append(node(f"n{at}", op, f"v{chance.randrange(3)}", device=request, **attrs))
        chance.shuffle(nodes)

        placement = place(*nodes, soft=True).placement

        for placed in nodes:
            assert runtime.find_kernel(placed, placement[placed.name].split(":")[-2])
            assert all(placement[source] == placement[placed.name] for source in placed.input)


def test_every_container_and_encoding(samples, tmp_path):
    graph_def = text_format.Parse((samples / "counter.pbtxt").read_text(), GraphDef())
    meta = MetaGraphDef(graph_def=graph_def, meta_info_def={"tags": ["serve"]})
    training = MetaGraphDef(graph_def=graph(feed("x")), meta_info_def={"tags": ["train"]})
    (tmp_path / "served/2").mkdir(parents=True)
    saved(tmp_path / "served/2", SavedModel(meta_graphs=[training, meta]), "saved_model.pb")
    (tmp_path / "graph.json").write_text(json_format.MessageToJson(graph_def))
    (tmp_path / "graph.gz").write_bytes(gzip.compress(graph_def.SerializeToString()))
    expected = answer("place", samples / "counter.pbtxt", "--soft")["placement"]

    for path in (
        saved(tmp_path, meta),
        *(tmp_path / name for name in ("served", "graph.json", "graph.gz")),
    ):
        assert answer("place", path, "--soft")["placement"] == expected
    assert (
        answer("place", "-", "--soft", stdin=graph_def.SerializeToString())["placement"] == expected
    )
    assert answer("place", tmp_path / "served", "--tags", "train")["placement"] == {"x": GPU}


def test_a_gpu_question_to_a_cpu_build_is_a_health_error(samples):
    def health(devices):
        options = "--soft", "--runtime", "tf1.15", "--devices", devices
        return answer("place", samples / "counter.pbtxt", *options)["health"]

    assert [(entry["code"], entry["severity"]) for entry in health("cpu:0,gpu:0")] == [
        ("cpu_build", "error")
    ]
    assert health("cpu:0") == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--devices", "gpu"], "neither a file nor a list of devices"),
        (["--devices", ""], "at least one device"),
        (["--default-device", "gpu:3"], "not among the devices"),
        (["--why", "raed"], "did you mean read?"),
        (["--runtime", "tf3"], "tf2.22, tf1.15"),
        (["--type", "StepStats"], "is not GraphDef"),
    ],
)
def test_wrong_questions(samples, options, words):
    outcome = run("place", samples / "counter.pbtxt", *options)

    assert outcome.code == 2
    assert words in outcome.err


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([feed("x"), feed("x")], "two nodes are named 'x'"),
        ([node("y", "Neg", "gone", T="float32")], "reads 'gone'"),
        ([node("a", "Neg", "b", T="float32"), node("b", "Neg", "a", T="float32")], "cycle"),
    ],
)
def test_broken_graphs(tmp_path, nodes, words):
    outcome = run("place", saved(tmp_path, graph(*nodes)))

    assert outcome.code == 2
    assert words in outcome.err


def test_what_is_not_a_model(samples, tmp_path):
    assert "has no saved_model.pb" in run("place", tmp_path).err
    assert run("place", samples / "four_gpus.txt").code == 2


def test_damaged_models_give_an_answer_or_a_message(samples):
    model = SavedModel.FromString((samples / "string_lookup/saved_model.pb").read_bytes())
    chance, answered = random.Random(1), 0
    for _ in range(150):
        damaged = SavedModel.FromString(model.SerializeToString())
        graph_def = damaged.meta_graphs[0].graph_def
        nodes = [*graph_def.node, *(n for f in graph_def.library.function for n in f.node_def)]
        for victim in chance.sample(nodes, 3):
            damage = chance.randrange(5)
            if damage == 0:
                del victim.input[:1]
            elif damage == 1 and victim.attr:
                victim.attr[chance.choice(sorted(victim.attr))].CopyFrom(AttrValue(i=-3))
            elif damage == 2:
                victim.op = chance.choice(nodes).op
            elif damage == 3 and victim.input:
                victim.input[0] += ":9"
            else:
                victim.device = chance.choice(["/gpu:0", "/cpu:0", "/job:ps", "/device:*:1"])
        try:
            stepscope.place(
                damaged, "tf2.22", [CPU, GPU], chance.random() < 0.5, why="hash_table"
            ).to_json()
            answered += 1
        except stepscope.InputError:
            continue
    assert answered > 50
