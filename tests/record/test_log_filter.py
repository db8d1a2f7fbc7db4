import random

import pytest

from stepscope.recorder.log_filter import LogFilter

NEW = "{}0000 00:00:1798201313.659000   10528 {}:34] {}\n"
OLD = "2026-12-25 10:35:20.867055: {} tensorflow/core/framework/{}:35] {}\n"
MEMORY = "__LOG_MEMORY__ MemoryLogStep { handle: " + "x" * 600 + " }"
OWN = ["Epoch 1\n", " 50%|###  \r", "I1225 10:00:00.123456 140 train.py:12] loss\n", "é\n", "\n"]


def filtered(text, cuts=(), hidden_level=0, memory_limit=1 << 30):
    data, log_filter = text.encode(), LogFilter(hidden_level, memory_limit)
    bounds = [0, *sorted(cuts), len(data)]
    parts = [log_filter.feed(data[bounds[i] : bounds[i + 1]]) for i in range(len(bounds) - 1)]
    shown, logged = zip(*parts, log_filter.flush(), strict=True)
    return b"".join(shown).decode(), b"".join(logged).decode()


@pytest.mark.parametrize("seed", range(40))
def test_the_programs_text_is_what_shows_however_the_stream_is_cut(seed):
    chance = random.Random(seed)
    form, level = chance.choice([NEW, OLD]), chance.randrange(4)
    whole = own = ""
    for _ in range(60):
        severity = chance.choice("IWE")
        piece, shows = chance.choice(
            [
                (chance.choice(OWN), True),
                (form.format("I", "log_memory.cc", MEMORY), False),
                (form.format(severity, "op_kernel.cc", "news"), "IWE".index(severity) >= level),
            ]
        )
        whole += piece
        own += piece * shows
    cuts = chance.sample(range(len(whole)), 200)
    assert filtered(whole, cuts, level) == (own, whole)


def test_a_silenced_dump_is_hidden_with_its_later_lines_but_logged():
    dump = NEW.format("I", "bfc_allocator.cc", "Stats: ") + "Limit:  64MiB\nInUse:  60MiB\n\n"
    assert filtered(dump + "Traceback\n", hidden_level=2) == ("Traceback\n", dump + "Traceback\n")


def test_the_profilers_chatter_goes_but_its_errors_stay():
    error = NEW.format("E", "profiler_session.cc", "Another profiling session active.")
    chatter = NEW.format("I", "profiler_session.cc", "Profiler session started.")
    assert filtered(chatter + error + chatter) == (error, error)


def test_memory_lines_that_the_program_asked_for_itself_still_show():
    line = NEW.format("I", "log_memory.cc", MEMORY)
    assert filtered(line, memory_limit=None) == (line, line)


def test_a_memory_line_cut_off_by_a_kill_does_not_show():
    text = "done\n" + NEW.format("I", "log_memory.cc", MEMORY)[:200]
    assert filtered(text) == ("done\n", text)
