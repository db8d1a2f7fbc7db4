"""One module per input format, each with a `FORMAT`."""
