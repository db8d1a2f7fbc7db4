"""python tiled_profile.py CAPTURE OUT TIMES: a capture whose steps happen so many times over.

TensorFlow would need some 30 GB of memory to record as much itself.
"""

import shutil
import sys
from pathlib import Path

from stepscope import proto

capture, out, times = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
shutil.copytree(capture, out)
(path,) = out.rglob("*.xplane.pb")
space = proto.XSpace.FromString(path.read_bytes())
(host,) = (plane for plane in space.planes if plane.name == "/host:CPU")
length_ns = max(
    line.timestamp_ns + (event.offset_ps + event.duration_ps) // 1000
    for line in host.lines
    for event in line.events
)
again = proto.XSpace(planes=[host])
# Appended messages merge, so the whole is never in memory.
with path.open("ab") as file:
    for _ in range(times - 1):
        for line in again.planes[0].lines:
            line.timestamp_ns += length_ns
        file.write(again.SerializeToString())
