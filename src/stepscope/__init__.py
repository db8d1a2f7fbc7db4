"""Find out why a TensorFlow step is slow, out of memory or on the wrong device.

The names in `__all__` are the public API; every other module is private. They load on first use,
so importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from stepscope.errors import InputError, OutputError, StepscopeError, UsageError
from stepscope.version import __version__

if TYPE_CHECKING:
    from stepscope import proto
    from stepscope.api.capture import Capture, load
    from stepscope.api.comparing import check, diff
    from stepscope.api.fleets import fleet
    from stepscope.api.placement import Runtime, place
    from stepscope.api.recording import record
else:
    _MODULES = {
        "Capture": "api.capture",
        "load": "api.capture",
        "check": "api.comparing",
        "diff": "api.comparing",
        "fleet": "api.fleets",
        "Runtime": "api.placement",
        "place": "api.placement",
        "record": "api.recording",
    }

    def __getattr__(name):
        if name == "proto":
            return import_module("stepscope.proto")
        if name in _MODULES:
            return getattr(import_module(f"stepscope.{_MODULES[name]}"), name)
        raise AttributeError(f"module 'stepscope' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "Capture",
    "InputError",
    "OutputError",
    "Runtime",
    "StepscopeError",
    "UsageError",
    "__version__",
    "check",
    "diff",
    "fleet",
    "load",
    "place",
    "proto",
    "record",
]
