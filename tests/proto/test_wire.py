from io import BytesIO
from random import Random

import pytest
from google.protobuf import empty_pb2, text_format
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from stepscope import proto
from stepscope.proto.wire import close_cut_message, read_span, records, whole_records
from tests.proto.random_messages import random_message

TYPES = [proto.StepStats, proto.DeviceAttributes, proto.MemAllocatorStats, proto.KernelList]


def samples(message_type, count=6):
    random = Random(message_type.__name__)
    return [random_message(message_type, random) for _ in range(count)]


def parses(data):
    try:
        empty_pb2.Empty.FromString(data)
    except DecodeError:
        return False
    return True


def values_of(message):
    lines = text_format.MessageToString(message).split("\n")
    return [line for line in lines if ": " in line]


@pytest.mark.parametrize("message_type", TYPES)
def test_records_are_those_that_protobuf_finds(message_type):
    for message in samples(message_type):
        data = message.SerializeToString()
        stream = BytesIO(b"before" + data + b"after")
        found = list(records(stream, 6, 6 + len(data)))
        expected = UnknownFieldSet(empty_pb2.Empty.FromString(data))
        assert b"".join(read_span(stream, record.start, record.end) for record in found) == data
        for record, field in zip(found, expected, strict=True):
            assert (record.number, record.complete) == (field.field_number, True)
            assert record.delimited == (field.wire_type == 2)
            if record.delimited:
                assert read_span(stream, record.payload, record.end) == field.data


@pytest.mark.parametrize("message_type", TYPES)
def test_whole_records_are_the_longest_valid_start(message_type):
    for message in samples(message_type):
        data, longest = message.SerializeToString(), b""
        for cut in range(len(data) + 1):
            longest = data[:cut] if parses(data[:cut]) else longest
            assert whole_records(data[:cut]) == longest


@pytest.mark.parametrize("message_type", TYPES)
def test_a_closed_cut_is_valid_and_grows_to_the_whole(message_type):
    for message in samples(message_type):
        data, size = message.SerializeToString(), 0
        for cut in range(len(data) + 1):
            closed = close_cut_message(data[:cut], message_type.DESCRIPTOR)
            message_type.FromString(closed)
            assert size <= len(closed) <= cut
            size = len(closed)
        assert closed == data


def test_a_closed_cut_keeps_the_values_before_it_and_invents_none():
    nodes = [{"node_name": f"op{index}", "thread_id": 1000 + index} for index in range(20)]
    message = proto.StepStats(dev_stats=[{"device": "/cpu:0", "node_stats": nodes}])
    data, whole, counts = message.SerializeToString(), values_of(message), set()
    for cut in range(len(data) + 1):
        kept = values_of(message.FromString(close_cut_message(data[:cut], message.DESCRIPTOR)))
        assert kept == whole[: len(kept)]
        counts.add(len(kept))
    assert counts == set(range(len(whole) + 1))


def test_noise_is_refused_or_covered_without_gaps():
    random, covered = Random(1), 0
    for _ in range(2000):
        data = random.randbytes(random.randint(1, 24))
        try:
            found = list(records(BytesIO(data), 0, len(data)))
        except DecodeError:
            continue
        covered += 1
        assert [0, *(record.end for record in found)] == [*(r.start for r in found), len(data)]
        assert all(record.complete for record in found[:-1])
    assert 100 < covered < 1900
