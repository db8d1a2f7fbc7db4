import subprocess
import sys

import stepscope
from tests.support.command import stepscope_process

HEAVY = {"polars", "pyarrow", "numpy", "ptars", "jinja2", "google", "dask"}


def imported_by(*arguments):
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    ).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}


def test_the_version_is_printed():
    assert stepscope_process("--version").stdout == f"stepscope {stepscope.__version__}\n"


def test_importing_and_asking_for_help_load_no_heavy_library():
    assert not imported_by("-c", "import stepscope") & HEAVY
    loaded = imported_by("-m", "stepscope", "--help")
    assert "typer" in loaded
    assert not loaded & HEAVY


def test_every_public_name_is_there_and_documented():
    for name in stepscope.__all__:
        assert getattr(stepscope, name).__doc__
