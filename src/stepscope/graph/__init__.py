"""Graphs, their functions, and the TensorFlow builds that run them."""
