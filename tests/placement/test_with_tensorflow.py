"""Agreement with a real TensorFlow 2, on several CPU devices."""

import re
from pathlib import Path

import pytest

from tests.support.command import answer


@pytest.fixture(scope="module")
def made(tf2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("placement")
    done = tf2.run(Path(__file__).with_name("in_tensorflow.py"), folder)
    (folder / "placement.log").write_text(done.stdout)
    return folder


def test_a_function_body_is_placed_as_a_session_places_it(made):
    real = dict(re.findall(r"(?m)^(\S+): \(\w+\): (\S+)$", (made / "placement.log").read_text()))

    [body] = answer("place", made / "call.pb", "--devices", "cpu:0,cpu:1,cpu:2")[
        "functions"
    ].values()

    logged = {name: real[name] for name in ("read", "root", "product")}
    assert len(set(logged.values())) == 3
    assert {name: body[name] for name in logged} == logged


@pytest.mark.parametrize(
    ("name", "op"),
    [("eager", "MatrixDeterminant"), ("xla", "MatrixSquareRoot"), ("invalid", "Sin")],
)
def test_real_errors_name_their_op(made, name, op):
    [finding] = answer("report", made / f"{name}.txt")["findings"]

    assert (finding["kind"], finding["subjects"][0]) == ("missing_kernel", op)


def test_its_device_list(made):
    cpu = answer("devices", made / "devices.txt")["devices"][0]

    assert (cpu["name"], cpu["memory_limit_bytes"]) == ("/device:CPU:0", 268435456)
