"""What `Session.run` returns when asked to trace."""

from functools import partial

from stepscope.proto import RunMetadata
from stepscope.readers.binary_form import holds
from stepscope.readers.request import Format
from stepscope.readers.step_stats.reading import read_file

FORMAT = Format("RunMetadata", 21, holds(RunMetadata), partial(read_file, message_type=RunMetadata))
