"""Chrome traces, turned back into the form that they were made from."""
