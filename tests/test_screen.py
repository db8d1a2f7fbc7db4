"""Terminal text fills the width, never passes it, and loses nothing."""

import io
import random

import pytest

from stepscope.views.terminal.screen import Screen


def wrapped(text, width, **options):
    output = io.StringIO()
    Screen(output, width).paragraph(text, **options)
    return output.getvalue().splitlines()


def test_only_later_lines_hang():
    assert wrapped("aaa bbb ccc ddd eee", 11, indent=0, hang=4) == ["aaa bbb ccc", "    ddd eee"]


@pytest.mark.parametrize("seed", range(20))
def test_paragraphs_fit_and_keep_every_character(seed):
    chance = random.Random(seed)
    text = " ".join(chance.choice("xyz") * chance.choice([1, 4, 9, 70]) for _ in range(30))
    width = chance.randint(40, 100)
    lines = wrapped(text, width, indent=2, hang=8)
    assert max(map(len, lines)) <= width
    assert "".join("".join(lines).split()) == text.replace(" ", "")
