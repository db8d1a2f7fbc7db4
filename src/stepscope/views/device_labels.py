"""The words for devices, shared by every view."""

from stepscope.graph.device_names import HOST_TYPES
from stepscope.placement.devices import Device
from stepscope.units import format_bytes


def memory_limit(device: Device) -> str | None:
    """None for a CPU, whose limit is a constant in TensorFlow and says nothing of the machine."""
    if device.type in HOST_TYPES or device.type == "XLA_GPU" or not device.memory_limit_bytes:
        return None
    return "~" * device.memory_limit_approximate + format_bytes(device.memory_limit_bytes)
