"""One rule per module, each with `find(evidence)`."""
