"""Chrome's trace JSON, as written by timeline.py and by the TensorFlow and JAX profilers."""

import re
from dataclasses import replace

from stepscope.capture.data import CaptureData
from stepscope.capture.tables.timing import STEPS, TIME
from stepscope.errors import UnrecognisedInputError
from stepscope.readers.chrome.profiler import as_planes
from stepscope.readers.chrome.timeline import as_records, is_timeline
from stepscope.readers.chrome.trace import parse_trace
from stepscope.readers.documents import json_head, read_json
from stepscope.readers.precedence import CHROME_TRACE_RANK
from stepscope.readers.profile import interpretation as profile
from stepscope.readers.request import Format, Request
from stepscope.readers.source import Source
from stepscope.readers.step_stats import interpretation as step_stats
from stepscope.readers.text import looks_like_text

_SIGNS = re.compile(r'"traceEvents"\s*:|\A\[\s*\{(?:[^{}]|\{[^{}]*\})*?"ph"\s*:')


def recognise(source: Source) -> bool:
    return looks_like_text(source) and bool(_SIGNS.search(json_head(source) or ""))


def read(source: Source, request: Request) -> CaptureData:
    if not request.time:
        return CaptureData()
    document = read_json(source, containers=())
    events = document.get("traceEvents") if isinstance(document, dict) else document
    trace = parse_trace(events if isinstance(events, list) else [])
    if is_timeline(trace):
        capture = step_stats.interpret(as_records(trace), source.name, None)
    else:
        capture = profile.interpret(as_planes(trace), source.name, 0, CHROME_TRACE_RANK)
    if STEPS not in capture:
        raise UnrecognisedInputError(
            source.name, "is a Chrome trace, but has no TensorFlow or XLA op in it"
        )
    return replace(capture, ranks={TIME: CHROME_TRACE_RANK})


FORMAT = Format("chrome", 30, recognise, read)
