"""Which source of timing is used where a run has several. The lowest rank wins."""

XPLANE_RANK = 0
STEP_STATS_RANK = 1
CHROME_TRACE_RANK = 2  # made from one of the others, with less precision
