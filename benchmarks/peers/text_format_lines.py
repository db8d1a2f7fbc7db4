"""`text_format_lines.py LOG`: the usual way to read a memory log, without the analysis.

It takes stepscope's message classes, so that importing TensorFlow does not count against it.
"""

import re
import sys

from google.protobuf import text_format

from stepscope import proto

RECORD = re.compile(r"__LOG_MEMORY__ (\w+) \{ (?:goo\.gle/\w+)?(.*)\}")

records = 0
with open(sys.argv[1], errors="replace") as log:
    for line in log:
        if found := RECORD.search(line):
            text_format.Parse(found[2], getattr(proto, found[1])())
            records += 1
print(records)
