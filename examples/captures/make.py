"""Records a script for committing, with nothing of the machine in the capture.

    python examples/captures/make.py PYTHON examples/slow_input.py examples/captures/slow_input

PYTHON is an interpreter with TensorFlow. Further arguments go to `stepscope record`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from stepscope.proto import XSpace

python, script, folder = (Path(argument).absolute() for argument in sys.argv[1:4])
record = [sys.executable, "-m", "stepscope", "record", "-o", folder, "--force", *sys.argv[4:]]
path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
subprocess.run(
    [*record, "--", python.name, script.name],
    cwd=script.parent,
    env={**os.environ, "PATH": path},
    check=True,
)

# It tells only of the machine's processor and drivers.
(folder / "stderr.log").unlink()

for trace in folder.rglob("*.xplane.pb"):
    space = XSpace.FromString(trace.read_bytes())
    space.hostnames[:] = ["example"]
    for plane in space.planes:
        # The profiler's options name the folder that it wrote to.
        kept = [
            s for s in plane.stats if plane.stat_metadata[s.metadata_id].name != "profile_options"
        ]
        del plane.stats[:]
        plane.stats.extend(kept)
    trace.write_bytes(space.SerializeToString())

manifest = folder / "stepscope.json"
content = {**json.loads(manifest.read_text()), "host": "example"}
manifest.write_text(json.dumps(content, indent=2) + "\n")

for file in filter(Path.is_file, folder.rglob("*")):
    for private in (python.parents[1], script.parent, Path(__file__).resolve().parents[2]):
        if os.fsencode(private) in file.read_bytes():
            sys.exit(f"{file} holds the path {private}")
