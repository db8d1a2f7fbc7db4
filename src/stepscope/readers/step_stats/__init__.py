"""StepStats records, and the Chrome traces that timeline.py makes of them."""
