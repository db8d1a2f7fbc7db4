"""The examples in a Markdown page, and whether their output is what a command prints."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

SKIPPED = "..."
_FRAMEWORK = re.compile(r"^\s*(?:import|from) (?:tensorflow|jax|keras|tf_keras)\b|\btf\.", re.M)
_PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
_OURS = re.compile(r"(?:^|[|;&]\s*)(?:\w+=\S*\s+)*(?:python3? -m )?stepscope\b")


@dataclass(frozen=True)
class Example:
    command: str
    shown: list[str]
    span: tuple[int, int]
    """Where the shown output stands in the page."""


def _blocks(page, language):
    return re.finditer(rf"^```{language}\n(.*?)^```$", page, re.M | re.S)


def lines_of(output):
    return [line.rstrip() for line in output.rstrip().splitlines()]


def console_examples(page):
    return [
        Example(prompt[1], lines_of(prompt[2]), (prompt.start(2), prompt.end(2)))
        for block in _blocks(page, "console")
        for prompt in _PROMPT.finditer(page, *block.span(1))
        if _OURS.search(prompt[1])
    ]


def python_program(page):
    """The page's Python blocks that need no framework, as one program."""
    return "\n".join(b[1] for b in _blocks(page, "python") if not _FRAMEWORK.search(b[1]))


def matches(shown, printed):
    """A line of `...` stands for any number of lines. Showing nothing claims nothing."""
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == SKIPPED else re.escape(line) + "\n" for line in shown
    )
    return not shown or bool(re.fullmatch(pattern, "".join(line + "\n" for line in printed)))


def refreshed(shown, printed):
    """What to show now: each excerpt is replaced by the printed lines most like it."""
    excerpts = [[]]
    for line in shown:
        if line.strip() == SKIPPED:
            excerpts.append([])
        else:
            excerpts[-1].append(line)
    if len(excerpts) == 1:
        return printed
    lines, position = [], 0
    for excerpt in filter(None, excerpts):
        start = _most_like(excerpt, printed, position)
        lines += [SKIPPED] * (start > position) + printed[start : start + len(excerpt)]
        position = start + len(excerpt)
    return lines + [SKIPPED] * (position < len(printed))


def _most_like(excerpt, printed, earliest):
    def likeness(start):
        pairs = zip(excerpt, printed[start : start + len(excerpt)], strict=False)
        return sum(SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return max(range(earliest, len(printed)), key=likeness, default=earliest)
