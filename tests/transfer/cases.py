"""A folder that holds a graph and TensorFlow's verdict on it, and the commands to try on it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tests.support.command import stepscope


@dataclass
class Case:
    folder: Path

    @cached_property
    def facts(self):
        return json.loads((self.folder / "case.json").read_text())

    @property
    def record(self):
        return self.folder / "transfer.pb"

    def lower(self, out, *options, stock=False):
        arguments = [self.folder / "graph.pb", "-o", out, *options]
        for entry in self.facts["inputs"]:
            arguments += ["--input", f"{entry['name']}={entry['dtype']}{entry['shape']}"]
        for name in self.facts["outputs"]:
            arguments += ["--output", name]
        for op, number in {} if stock else self.facts["extra_ops"].items():
            arguments += ["--op", f"{op}={number}"]
        return stepscope("transfer", "lower", *arguments)


def run(record, inputs, scratch):
    """The outputs of a run that must succeed without a remark."""
    out = scratch / "out.npz"
    outcome = stepscope("transfer", "run", record, "--inputs", inputs, "-o", out, "--json")
    assert outcome.code == 0, outcome.err
    assert not outcome.json["health"]
    with np.load(out) as arrays:
        return dict(arrays)


def assert_same(ours, theirs, name, exact=False):
    """Integers must be equal, and floats within 1e-5 unless they too must be `exact`."""
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
    if exact or ours.dtype.kind != "f":
        np.testing.assert_array_equal(ours, theirs, err_msg=name)
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-5, err_msg=name)
