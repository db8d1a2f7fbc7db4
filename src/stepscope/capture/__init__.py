"""The model: tables of what a run did, and the health of the input they came from."""
