"""Running the command line as a user does."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from stepscope.cli.main import main

STEPSCOPE = [sys.executable, "-m", "stepscope"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str
    raw: bytes

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def stepscope(*arguments, stdin=b"", columns=80):
    """Run the real entry point in this process, which saves importing Polars for each test."""
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with (
        mock.patch("sys.argv", ["stepscope", *map(str, arguments)]),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        mock.patch.dict(os.environ, COLUMNS=str(columns), STEPSCOPE_DEBUG="1"),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
    out.flush()
    raw = out.buffer.getvalue()
    return Outcome(code, raw.decode(errors="replace"), err.getvalue(), raw)


def answer(*arguments, **options):
    """The JSON of a command that must succeed."""
    outcome = stepscope(*arguments, "--json", **options)
    assert outcome.code == 0, outcome.err
    return outcome.json


def stepscope_process(*arguments, **options):
    """Run in a process of its own, for tests of pipes, signals and imports."""
    command = [*STEPSCOPE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def health_codes(result):
    return {entry["code"] for entry in result["health"]}
