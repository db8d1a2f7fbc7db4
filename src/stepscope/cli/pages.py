"""Writing the page that `-o` asks for."""

import os
import sys

from stepscope.atomic import write_atomically
from stepscope.capture.data import CaptureData
from stepscope.capture.tables.run import SOURCES
from stepscope.errors import UsageError
from stepscope.views.escaping import printable


def save_page(output: str, page: str, *captures: CaptureData) -> None:
    """Never over a file that the page was made from."""
    if output in ("", "-"):
        raise UsageError("-o needs the name of a file, such as report.html")
    sources = (source for capture in captures for source in capture[SOURCES]["source"])
    if os.path.exists(output) and any(
        os.path.exists(source) and os.path.samefile(source, output) for source in sources
    ):
        raise UsageError(f"-o {output} would replace an input; give a name such as report.html")
    write_atomically(output, page.encode())
    print(f"Wrote {printable(output)}", file=sys.stderr)
