"""Real TensorFlow and JAX, which run in interpreters of their own."""

import os
import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Interpreter:
    python: str

    def run(self, *arguments, env=None, check=True, **options):
        """Run a script, or `-c` and its code; returns the finished process."""
        done = subprocess.run(
            [self.python, *map(str, arguments)],
            capture_output=True,
            text=True,
            timeout=900,
            env={**os.environ, **(env or {})},
            **options,
        )
        assert not check or done.returncode == 0, done.stderr[-4000:]
        return done
