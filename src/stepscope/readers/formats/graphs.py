"""A RunMetadata with executed graphs and no timing, as saved beside an XPlane."""

from functools import partial

from stepscope.proto import RunMetadata
from stepscope.proto.wire import close_cut_message
from stepscope.readers.binary_form import holds
from stepscope.readers.messages import encoding_of
from stepscope.readers.request import Format
from stepscope.readers.source import Source
from stepscope.readers.step_stats.reading import read_file


def recognise(source: Source) -> bool:
    if not holds(RunMetadata)(source) or encoding_of(source, RunMetadata) != "binary":
        return False
    start = RunMetadata.FromString(close_cut_message(source.head, RunMetadata.DESCRIPTOR))
    return not start.step_stats.dev_stats


FORMAT = Format("graphs", 20, recognise, partial(read_file, message_type=RunMetadata))
