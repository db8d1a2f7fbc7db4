"""Running `stepscope record` as a user does, and looking at what it left."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.command import STEPSCOPE, answer, health_codes

PROGRAMS = Path(__file__).with_name("programs")
WITH_STAND_IN = {"PYTHONPATH": str(PROGRAMS / "stand_in")}


@dataclass
class Recorded:
    folder: Path
    code: int
    out: str
    err: str

    @property
    def manifest(self):
        return json.loads((self.folder / "stepscope.json").read_text())

    @property
    def windows(self):
        return [process["window"] for process in self.manifest["processes"] if process["window"]]

    @property
    def health(self):
        return health_codes(answer("report", self.folder))

    def text(self, name):
        return (self.folder / name).read_text()


def python(code):
    return [sys.executable, "-c", code]


def record_command(folder, command, *options):
    return [*STEPSCOPE, "record", "-o", str(folder), *options, "--", *map(str, command)]


def record(folder, command, *options, env=None, **popen):
    done = subprocess.run(
        record_command(folder, command, *options),
        capture_output=True,
        text=True,
        timeout=900,
        env={**os.environ, **(env or {})},
        **popen,
    )
    return Recorded(folder, done.returncode, done.stdout, done.stderr)


def op_counts(*paths):
    return {op["name"]: op["count"] for op in answer("time", *paths)["ops"]}
