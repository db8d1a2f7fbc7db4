"""What runs inside the recorded program.

It must run on Python 3.7 with the standard library alone, and imports its own modules relatively,
because it is loaded by path into interpreters that have no stepscope. No failure of its own may
reach the program: each becomes a loss in the manifest.
"""
