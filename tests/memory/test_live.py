"""Against the counters of TensorFlow's own allocator."""

import re
from pathlib import Path

import pytest

from tests.support.command import answer

SEEDS = 6


@pytest.fixture(scope="module")
def run(tf2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    logging = {
        "TF_CPP_VMODULE": "log_memory=2",
        "TF_CPP_MIN_LOG_LEVEL": "0",
        "TF_CPU_ALLOCATOR_USE_BFC": "true",
    }
    done = tf2.run(Path(__file__).with_name("random_graphs.py"), folder, SEEDS, env=logging)
    return done.stderr, folder


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_peak_of_a_random_graph(ask, run, seed):
    log, _ = run
    truth = list(re.finditer(r"^PEAK (\d+)$", log, re.MULTILINE))[seed]
    allocator = ask(log[: truth.start()])["allocators"][0]
    assert allocator["peak_bytes"] == int(truth[1])
    assert sum(buffer["chunk_bytes"] for buffer in allocator["live_at_peak"]) == int(truth[1])


def test_the_log_and_the_profile_agree(ask, run):
    log, folder = run
    leaked, peak = map(int, re.search(r"^WINDOW (\d+) (\d+)$", log, re.MULTILINE).groups())
    for result in (answer("memory", folder), ask(log)):
        allocator = result["allocators"][0]
        assert max(step["peak_bytes"] for step in allocator["steps"][-6:]) == peak
        assert [(leak["op"], leak["bytes_per_step"]) for leak in allocator["leaks"]] == [
            ("result", leaked)
        ]
