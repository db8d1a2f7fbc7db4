"""The words for timing results, shared by every view."""

from stepscope.timing.result import Breakdown


def breakdown_parts(breakdown: Breakdown) -> list[tuple[str, int]]:
    return [
        ("Compute", breakdown.compute_ns),
        ("Launching kernels", breakdown.launch_ns),
        ("Transfers", breakdown.transfer_ns),
        ("Waiting for a thread", breakdown.thread_wait_ns),
        ("Waiting for input", breakdown.input_wait_ns),
        ("Host gaps", breakdown.host_gap_ns),
    ]


def short_device_name(name: str) -> str:
    """`GPU:0` for a local device, and `ps/task:1/CPU:0` for another task's."""
    name = name.removeprefix("/job:localhost/replica:0/task:0").replace("/replica:0", "")
    return name.replace("/device:", "/").removeprefix("/job:").removeprefix("/host:").lstrip("/")
