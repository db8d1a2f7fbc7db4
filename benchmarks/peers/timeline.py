"""python timeline.py FILE: TensorFlow's own conversion of a RunMetadata to a Chrome trace."""

import sys
from pathlib import Path

from tensorflow.core.protobuf.config_pb2 import RunMetadata
from tensorflow.python.client.timeline import Timeline

run = RunMetadata.FromString(Path(sys.argv[1]).read_bytes())
print(Timeline(run.step_stats).generate_chrome_trace_format())
