"""`with stepscope.record(path)`."""

import json
import sys
from pathlib import Path

import pytest

import stepscope
from tests.record.recording import PROGRAMS, op_counts
from tests.support.command import answer, health_codes


@pytest.fixture(scope="module")
def blocks(tf2, tmp_path_factory):
    root = tmp_path_factory.mktemp("blocks")
    source = str(Path(stepscope.__file__).parents[1])
    # Only the package goes on the path: recording needs none of its dependencies.
    (root / "path").mkdir()
    (root / "path/stepscope").symlink_to(Path(source, "stepscope"))
    done = tf2.run(PROGRAMS / "blocks.py", root, env={"PYTHONPATH": str(root / "path")})
    assert json.loads(done.stdout) == {"restored": True, "polars": False}
    return root


def health(folder):
    return health_codes(answer("report", folder))


def test_a_block_that_imports_and_traces_lacks_only_the_memory_log(blocks):
    assert op_counts(blocks / "import_within")["product"] == 4
    assert {"no_memory_log", "lost_earlier_graphs"} & health(blocks / "import_within") == {
        "no_memory_log"
    }


def test_health_names_the_graphs_of_functions_traced_before(blocks):
    assert len(answer("time", blocks / "traced_before")["steps"]) == 5
    assert "lost_earlier_graphs" in health(blocks / "traced_before")


def test_eager_ops_sessions_and_jax_are_recorded(blocks):
    assert [n for name, n in op_counts(blocks / "eager").items() if "MatMul" in name] == [6]
    assert op_counts(blocks / "session")["noise/RandomUniform"] == 3
    assert len(answer("time", blocks / "jax")["steps"]) == 7


def test_a_block_that_raises_is_saved(blocks):
    assert op_counts(blocks / "raises")["product"] == 1
    assert "program_failed" in health(blocks / "raises")


def test_the_programs_own_profiler_still_works(blocks):
    assert op_counts(blocks / "theirs")["product"] == 1
    assert "lost_profiler_in_use" in health(blocks / "own_profiler")


def test_an_empty_block_says_so_and_leaves_imports_as_they_were(tmp_path):
    finders = list(sys.meta_path)
    with stepscope.record(tmp_path / "c") as recording:
        pass
    assert sys.meta_path == finders
    assert "nothing_recorded" in {entry.code for entry in recording.load().health}


def test_an_out_of_memory_error_in_a_block_is_raised_and_diagnosed(tmp_path):
    message = (
        "OOM when allocating tensor with shape[1024,1024] and type float on "
        "/job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc [Op:MatMul]"
    )
    with pytest.raises(RuntimeError, match="OOM"), stepscope.record(tmp_path):
        raise RuntimeError(message)
    assert [oom["requested_bytes"] for oom in answer("memory", tmp_path)["ooms"]] == [4 << 20]


def test_a_capture_is_overwritten_only_when_asked(tmp_path):
    with stepscope.record(tmp_path):
        pass
    with pytest.raises(stepscope.UsageError, match="overwrite=True"), stepscope.record(tmp_path):
        pytest.fail("the block must not run")
    with pytest.raises(KeyError), stepscope.record(tmp_path, overwrite=True):
        raise KeyError
    assert "program_failed" in health(tmp_path)
