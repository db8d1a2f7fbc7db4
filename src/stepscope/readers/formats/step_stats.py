"""The `step_stats` of a RunMetadata, saved alone."""

from functools import partial

from stepscope.proto import StepStats
from stepscope.readers.binary_form import holds
from stepscope.readers.request import Format
from stepscope.readers.step_stats.reading import read_file

FORMAT = Format("StepStats", 22, holds(StepStats), partial(read_file, message_type=StepStats))
