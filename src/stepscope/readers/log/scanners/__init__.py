"""One module per thing to find in a log, each with a `Scanner` class."""
