"""Bounds on input, set well above real use. docs/inputs.md lists them."""

MAX_DECOMPRESSED_BYTES = 4 << 30
MAX_COMPRESSION_RATIO = 500  # deflate can reach 1,030; traces and logs reach about 50
RATIO_APPLIES_ABOVE_BYTES = 32 << 20
MAX_PIPED_BYTES = 16 << 30
MAX_MESSAGE_BYTES = 2 << 30  # protobuf's own ceiling
MAX_DOCUMENT_BYTES = 1 << 30  # text and JSON that must be parsed whole
MAX_LINE_CHARACTERS = 64 << 20
MAX_NESTING = 100
