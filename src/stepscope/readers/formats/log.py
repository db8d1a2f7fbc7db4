"""Any text that is nothing more specific: read once, and shown to every scanner."""

from stepscope.capture.data import CaptureData, concatenate
from stepscope.errors import UnrecognisedInputError
from stepscope.members import members_of
from stepscope.readers.log.block import LogBlock, LogScanner
from stepscope.readers.log.json_lines import without_json_quoting
from stepscope.readers.request import Format, Request
from stepscope.readers.source import Source
from stepscope.readers.text import looks_like_text, text_blocks


def read(source: Source, request: Request) -> CaptureData:
    scanners: list[LogScanner] = [
        module.Scanner(source.name) for module in members_of("stepscope.readers.log.scanners")
    ]
    next_line = 1
    for text in text_blocks(source):
        block = without_json_quoting(LogBlock(text, next_line))
        for scanner in scanners:
            scanner.feed(block)
        next_line += len(block.all_lines)
    found = concatenate(scanner.finish() for scanner in scanners)
    if not found.tables and not found.health:
        raise UnrecognisedInputError(
            source.name,
            "is text, but holds no trace, memory log, out-of-memory message, device list or "
            "placement error",
        )
    return found


FORMAT = Format("log", 90, looks_like_text, read)
