"""Kernel lookup and placement, for Python."""

import os
from collections.abc import Iterable
from dataclasses import replace

from google.protobuf.message import Message

from stepscope.api.display import display_results_as_html
from stepscope.capture.health import Health
from stepscope.errors import UsageError
from stepscope.graph import runtime as registry
from stepscope.graph.device_names import parse_device
from stepscope.graph.model import Model
from stepscope.graph.runtime_file import DEFAULT_RUNTIME, runtime_of_kernels
from stepscope.placement.devices import analyse_devices
from stepscope.placement.place import PlaceResult, place_model
from stepscope.proto import KernelDef, KernelList, NodeDef
from stepscope.proto.foreign import adopt
from stepscope.readers.loading import load_run
from stepscope.readers.models import load_model, model_of
from stepscope.readers.request import Request
from stepscope.readers.runtimes import load_runtime
from stepscope.readers.source import STANDARD_INPUT, PathLike

display_results_as_html()


class Runtime:
    """One build of TensorFlow: its ops and kernels. Make one with `Runtime.load`."""

    def __init__(self, runtime: registry.Runtime) -> None:
        self._runtime = runtime

    @classmethod
    def load(cls, source: PathLike | Message = DEFAULT_RUNTIME) -> "Runtime":
        """`tf2.22`, `tf1.15`, a file of `stepscope runtime dump`, or a KernelList or its file."""
        if isinstance(source, str | os.PathLike):
            return cls(load_runtime(source))
        return cls(runtime_of_kernels(adopt(source, KernelList), "KernelList"))

    @property
    def name(self) -> str:
        return self._runtime.name

    def find_kernel(self, node_def: Message, device_type: str) -> KernelDef | None:
        """The kernel that TensorFlow would choose, or None. Missing attributes take their defaults.

        Raises StepscopeError where TensorFlow's lookup fails: on a tie between kernels, or on a
        constraint that cannot be tested.
        """
        kernel = self._runtime.find_kernel(adopt(node_def, NodeDef), device_type)
        # A copy, so that changing it cannot change later answers.
        return None if kernel is None else KernelDef.FromString(kernel.SerializeToString())

    def __repr__(self) -> str:
        return f"Runtime.load({self.name!r})"


def place(
    graph_def: Message | PathLike,
    runtime: Runtime | PathLike,
    devices: Iterable[str] | PathLike,
    soft: bool = False,
    default_device: str | None = None,
    *,
    why: str | None = None,
) -> PlaceResult:
    """Where TensorFlow's Placer puts each node, as `stepscope place` tells it.

    `graph_def` is a GraphDef, MetaGraphDef or SavedModel, or the path of one. `devices` are names
    such as `gpu:0`, or the path of a saved device list. A failed placement is a result whose
    `error` is set, not an exception.
    """
    model = (
        load_model(graph_def) if isinstance(graph_def, str | os.PathLike) else model_of(graph_def)
    )
    loaded = runtime if isinstance(runtime, Runtime) else Runtime.load(runtime)
    return place_on(model, loaded._runtime, devices, soft, default_device, why)


def place_on(
    model: Model,
    runtime: registry.Runtime,
    devices: Iterable[str] | PathLike,
    soft: bool,
    default_device: str | None,
    why: str | None,
) -> PlaceResult:
    names, health = (
        _devices_in(devices) if isinstance(devices, str | os.PathLike) else (devices, [])
    )
    result = place_model(model, runtime, names, soft=soft, default_device=default_device, why=why)
    return replace(result, health=(*result.health, *health))


def _devices_in(spec: PathLike) -> tuple[list[str], list[Health]]:
    """The devices that a comma-separated list names, or that a file describes."""
    text = os.fspath(spec)
    names = [name.strip() for name in text.split(",") if name.strip()]
    if all(map(parse_device, names)):
        return names, []
    if text != STANDARD_INPUT and not os.path.exists(text):
        raise UsageError(f"{text!r} is neither a file nor a list of devices such as cpu:0,gpu:0")
    capture = load_run([text], request=Request(memory=False, shapes=False))
    found = analyse_devices(capture).devices
    if not found:
        raise UsageError(f"{text} names no devices; save print(device_lib.list_local_devices())")
    hosts = {device.spec.space for device in found if device.type == "CPU"}
    added = [
        f"{space}/device:CPU:0"
        for space in dict.fromkeys(d.spec.space for d in found)
        if space not in hosts
    ]
    note = Health(text, "info", "cpu_added", "The file names no CPU, so CPU:0 was added.")
    return [*added, *(device.name for device in found)], [note] if added else []
