"""Writes a folder of cases, each with TensorFlow 1.15's verdict. Run it with that TensorFlow.

    python judge.py FOLDER [--seed N] [--rounds N] [--only NAME...]

A case has graph.pb and case.json; inputs.npz; outputs.npz if a Session can run it; and
transfer.pb if the real GraphTransferer lowers it. That aborts on much, so each case gets a fork.
"""

import argparse
import ctypes
import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from graphs import ADDED_OPS, cases
from tensorflow.python import _pywrap_tensorflow_internal as internals


def load_transferer():
    with tempfile.TemporaryDirectory() as scratch:
        library = os.path.join(scratch, "transferer.so")
        source = str(Path(__file__).with_name("transferer.cc"))
        flags = [
            "-std=c++14",
            "-w",
            "-shared",
            "-fPIC",
            "-DNDEBUG",
            *tf.sysconfig.get_compile_flags(),
        ]
        links = [internals.__file__, *tf.sysconfig.get_link_flags()]
        subprocess.run(["g++", *flags, source, *links, "-o", library], check=True)
        lower = ctypes.CDLL(library).lower
    lower.restype = ctypes.c_bool
    return lower


def counted(words):
    words = list(words)
    return " ".join(map(str, [len(words), *words]))


def judge(case, folder, lower):
    """In the fork. The exit code is 0 if the graph was lowered."""
    os.dup2(os.open(str(folder / "log.txt"), os.O_WRONLY | os.O_CREAT), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(case.graph, name="")
            feeds = {tensor_name(name): value for name, _, value in case.inputs}
            names = list(map(tensor_name, case.outputs))
            values = [plain(value) for value in session.run(names, feeds)]
        np.savez(str(folder / "outputs.npz"), **dict(zip(names, values)))  # noqa: B905
    except (tf.errors.OpError, ValueError, TypeError) as error:
        (folder / "session_error.txt").write_text(str(error))
    request = [
        counted(case.added_ops),
        counted(case.outputs),
        counted(n for n, _, _ in case.inputs),
    ]
    for _, dtype, value in case.inputs:
        request += [str(tf.as_dtype(dtype).as_datatype_enum), counted(value.shape)]
    verdict = folder / "error.txt"
    if not lower(bytes(folder / "graph.pb"), " ".join(request).encode(), bytes(verdict)):
        return 1
    verdict.rename(folder / "transfer.pb")
    return 0


def tensor_name(name):
    return name if ":" in name else name + ":0"


def plain(value):
    value = np.asarray(value)
    return value.view(value.dtype[0]) if value.dtype.names else value


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", nargs="*")
    options = parser.parse_args()
    lower = load_transferer()
    for case in cases(options.seed, options.rounds, options.only):
        folder = options.folder / case.name
        folder.mkdir(parents=True)
        (folder / "graph.pb").write_bytes(case.graph.SerializeToString())
        np.savez(str(folder / "inputs.npz"), **{name: value for name, _, value in case.inputs})
        child = os.fork()
        if not child:
            code = 2
            try:
                code = judge(case, folder, lower)
            finally:
                os._exit(code)
        status = os.waitpid(child, 0)[1]
        used = {node.op for node in case.graph.node}
        description = {
            "inputs": [
                {"name": name, "dtype": dtype, "shape": value.shape}
                for name, dtype, value in case.inputs
            ],
            "outputs": case.outputs,
            "extra_ops": {op: 200 + ADDED_OPS.index(op) for op in case.added_ops if op in used},
            "verdict": "abort"
            if os.WIFSIGNALED(status)
            else ["ok", "error"][os.WEXITSTATUS(status)],
        }
        (folder / "case.json").write_text(json.dumps(description, indent=1) + "\n")


main()
