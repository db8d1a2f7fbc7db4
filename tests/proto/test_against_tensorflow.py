import json
from pathlib import Path
from random import Random

import pytest
from google.protobuf.descriptor_pb2 import DescriptorProto

import stepscope as package
from stepscope.proto.encodings import encode
from stepscope.proto.names import ALL_TYPES, CORE_NAMES
from stepscope.proto.pool import FILES
from tests.proto.random_messages import random_message
from tests.support.command import stepscope

ENCODINGS = ("binary", "text", "json")
ENUMS = [enum for file in FILES for enum in file.enum_types_by_name.values()]
ENUMS += [enum for found in ALL_TYPES.values() for enum in found.DESCRIPTOR.enum_types]


def full_name(name):
    return ALL_TYPES[name].DESCRIPTOR.full_name


def samples(name):
    return [random_message(ALL_TYPES[name], Random(f"{name} {seed}")) for seed in range(8)]


def canonical(name, hexadecimal):
    return encode(ALL_TYPES[name].FromString(bytes.fromhex(hexadecimal)), "binary")


@pytest.fixture(scope="module")
def theirs(tf2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    ours = {
        full_name(name): [
            {encoding: encode(message, encoding).hex() for encoding in ENCODINGS}
            for message in samples(name)
        ]
        for name in ALL_TYPES
    }
    asked = {
        "ours": ours,
        "core": [full_name(name) for name in CORE_NAMES],
        "enums": [enum.full_name for enum in ENUMS],
    }
    (folder / "asked.json").write_text(json.dumps(asked))
    script = Path(__file__).with_name("tensorflow_side.py")
    tf2.run(script, folder / "asked.json", folder / "answer.json")
    return json.loads((folder / "answer.json").read_text())


def field_facts(message):
    entries = {nested.name: nested for nested in message.nested_type if nested.options.map_entry}
    return {
        field.name: (
            field.number,
            field.type,
            field.type_name,
            field.label,
            field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name,
            field.options.deprecated,
            field.options.packed or not field.options.HasField("packed"),
            (entry := entries.get(field.type_name.rpartition(".")[2])) and field_facts(entry),
        )
        for field in message.field
    }


@pytest.mark.parametrize("name", ALL_TYPES)
def test_every_declared_field_is_tensorflows(theirs, name):
    description = DescriptorProto()
    ALL_TYPES[name].DESCRIPTOR.CopyToProto(description)
    ours = field_facts(description)
    real = field_facts(
        DescriptorProto.FromString(bytes.fromhex(theirs["messages"][full_name(name)]))
    )
    assert ours == (real if name in CORE_NAMES else {field: real.get(field) for field in ours})


def test_enums_are_tensorflows(theirs):
    ours = {enum.full_name: {value.name: value.number for value in enum.values} for enum in ENUMS}
    assert ours == theirs["enums"]


@pytest.mark.parametrize("name", ALL_TYPES)
def test_tensorflow_reads_what_we_write(theirs, name):
    for message, readings in zip(samples(name), theirs["read"][full_name(name)], strict=True):
        assert [canonical(name, reading) for reading in readings] == [encode(message, "binary")] * 3


@pytest.mark.parametrize("name", CORE_NAMES)
def test_we_read_what_tensorflow_writes(theirs, name):
    for written in theirs["written"][full_name(name)]:
        for encoding in ENCODINGS:
            content = bytes.fromhex(written[encoding])
            outcome = stepscope("convert", "-", "--to", "binary", "--type", name, stdin=content)
            assert (outcome.err, outcome.raw) == ("", canonical(name, written["binary"]))


OTHERS = """
import tensorflow
from tensorflow.core.framework import step_stats_pb2
from tensorflow.tsl.profiler.protobuf import xplane_pb2
from tensorboard.compat.proto import step_stats_pb2 as board_pb2
from xprof.convert import raw_to_tool_data
"""
OURS = "import stepscope.proto"
USE = """
ours = stepscope.proto.StepStats(dev_stats=[{"device": "/cpu:0"}])
for module in (step_stats_pb2, board_pb2):
    print(module.StepStats.FromString(ours.SerializeToString()).dev_stats[0].device)
"""


@pytest.mark.parametrize("imports", [(OURS, OTHERS), (OTHERS, OURS)], ids=["first", "last"])
def test_imports_beside_tensorflow_tensorboard_and_xprof(tf2, imports):
    source = str(Path(package.__file__).parents[1])
    done = tf2.run("-c", "\n".join([*imports, USE]), env={"PYTHONPATH": source})
    assert done.stdout.split()[-2:] == ["/cpu:0", "/cpu:0"]
