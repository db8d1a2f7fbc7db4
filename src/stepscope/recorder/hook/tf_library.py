"""TensorFlow's insides: its private modules, its C++ library and its device list."""

from __future__ import annotations

import ctypes
import glob
import os
from contextlib import suppress
from importlib import import_module
from typing import Any

from .patches import HOOK_FOLDER
from .process import Process


def tf_module(name: str) -> Any:
    return import_module(f"tensorflow.python.{name}")


def framework_library() -> ctypes.CDLL:
    folder = tf_module("platform.sysconfig").get_lib()
    for path in sorted(glob.glob(os.path.join(glob.escape(folder), "libtensorflow_framework*"))):
        try:
            # Wheels hold several copies, and loading a second one would abort the program.
            return ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
        except OSError:
            continue
    raise OSError("this build has no libtensorflow_framework")


def leave_hook_out_of_errors() -> None:
    """TensorFlow's errors list the program's frames, and would count the hook's among them."""
    with suppress(ImportError, AttributeError):
        prefixes = tf_module("framework.error_interpolation")._FRAMEWORK_PATH_PREFIXES
        if HOOK_FOLDER not in prefixes:
            prefixes.append(HOOK_FOLDER)
            tf_module("util.traceback_utils")._EXCLUDED_PATHS += (HOOK_FOLDER,)


class DeviceList:
    """Asks for the devices once, since that makes TensorFlow create them again."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._text = b""

    def as_file(self, config: Any) -> dict[str, bytes]:
        """With the program's own ConfigProto, no device that it hid or limited is touched."""
        if not self._text:
            with self._process.or_lose("devices"):
                devices = tf_module("client.device_lib").list_local_devices(config)
                self._text = f"{devices}\n".encode()
        return {f"{self._process.name}.devices.txt": self._text} if self._text else {}
