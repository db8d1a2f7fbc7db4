"""Text logs: standard error, job output, pasted messages."""
