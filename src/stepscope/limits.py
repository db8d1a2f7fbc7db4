"""Bounds on input, set well above real use. docs/inputs.md lists them."""

MAX_DECOMPRESSED_BYTES = 4 << 30
MAX_COMPRESSION_RATIO = 500  # deflate can reach 1,030; traces and logs reach about 50
RATIO_APPLIES_ABOVE_BYTES = 32 << 20
MAX_PIPED_BYTES = 16 << 30
MAX_MESSAGE_BYTES = 2 << 30  # protobuf's own ceiling
MAX_DOCUMENT_BYTES = 1 << 30  # text and JSON that must be parsed whole
MAX_LINE_CHARACTERS = 64 << 20
MAX_NESTING = 100
MAX_CLOCK_NS = 4 * 10**18  # the year 2096; the difference of two still fits 64 bits
MAX_DURATION_NS = 7 * 24 * 3600 * 10**9
MAX_BUFFER_BYTES = 1 << 46
