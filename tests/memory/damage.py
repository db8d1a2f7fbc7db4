"""What happens to a log on its way to us."""

import json
import textwrap

DAMAGE = {
    "quoted": lambda line: f"> {line}",
    "commented": lambda line: f"# {line}",
    "markdown": lambda line: line.replace("_", "\\_"),
    "crlf": lambda line: f"{line}\r",
    "colours": lambda line: f"\x1b[32m{line}\x1b[0m",
    "progress bar": lambda line: f" 3/9 ━━━━━━ 1s/step{line}",
    "container": lambda line: f"2024-01-02T03:04:05.678Z stderr F {line}",
    "unknown prefix": lambda line: f"[2026-01-01, 10:00:00 UTC] {{pod.py:356}} INFO - {line}",
    "docker's file": lambda line: json.dumps({"log": f"\x1b[1m{line}\n", "stream": "stderr"}),
    "saved notebook": lambda line: f"      {json.dumps(line + chr(10))},",
    "other output": lambda line: f"{line}\nloss: {{'a': 0.5}}",
    "wrapped at words": lambda line: textwrap.fill(line, 72, break_on_hyphens=False),
    "wrapped at a column": lambda line: "\n".join(
        line[start : start + 100] for start in range(0, len(line), 100)
    ),
}


def mutated(text, rng):
    data = bytearray(text.encode())
    for _ in range(rng.choice([1, 5, 40])):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 1, 30])] = rng.choice(
            [b"", b"9" * 19, b"9" * 12, b"-", b'"', b"}", b"\n", b"\xff", b"0", "é٣".encode()]
        )
    return bytes(data)
