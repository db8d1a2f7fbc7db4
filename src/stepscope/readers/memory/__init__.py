"""Allocations and frees, from each source that records them."""
