"""Each example's fault is the first finding, and its fix leaves nothing to find."""

from pathlib import Path

import pytest

from tests.record.recording import record
from tests.support.command import answer

EXAMPLES = Path(__file__).parents[2] / "examples"
OPTIONS = {"slow_input": [], "leak": ["--memory"], "out_of_memory": ["--memory"]}


@pytest.fixture
def recorded(tf2, tmp_path):
    def run(name):
        options = OPTIONS[name.removesuffix("_fixed")]
        result = record(tmp_path, [tf2.python, EXAMPLES / f"{name}.py"], *options)
        return result, answer("report", tmp_path)["findings"]

    return run


def test_slow_input_is_found(recorded):
    result, findings = recorded("slow_input")
    assert findings[0]["kind"] == "input_bound"
    assert findings[0]["title"] in " ".join(result.err.split())


def test_the_leak_is_found_with_its_size(recorded):
    result, findings = recorded("leak")
    assert findings[0]["kind"] == "leak"
    leaks = answer("memory", result.folder)["allocators"][0]["leaks"]
    assert [leak["bytes_per_step"] for leak in leaks] == [512 * 784 * 4, 4]  # outputs and loss


def test_running_out_of_memory_is_found_with_its_dump(recorded):
    result, findings = recorded("out_of_memory")
    assert (result.code, findings[0]["kind"]) == (1, "oom")
    assert "differences" in findings[0]["subjects"]
    assert "Sum Total of in-use chunks" in result.text("process1.stderr.log")
    assert "Traceback" in result.err
    assert "recorder/hook" not in result.err


@pytest.mark.parametrize("name", OPTIONS)
def test_the_fix_leaves_nothing_above_info(recorded, name):
    result, findings = recorded(f"{name}_fixed")
    assert result.code == 0, result.err
    assert result.windows[0]["steps"] == 10
    assert [finding for finding in findings if finding["severity"] != "info"] == []


def test_the_committed_capture_shows_slow_input():
    findings = answer("report", EXAMPLES / "captures/slow_input")["findings"]
    assert findings[0]["kind"] == "input_bound"
