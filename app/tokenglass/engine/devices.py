"""The devices that a model can be asked to run on."""

import sys
import threading
from dataclasses import dataclass

from tokenglass.engine import runtime
from tokenglass.engine.gpu import adapters, crashes
from tokenglass.engine.gpu.adapters import Adapter
from tokenglass.engine.placement import ON_CPU, DeviceError

CUDA_ADVICE = "CUDA is not installed; in a clone of Tokenglass's source, `python3 packaging/start.py cuda` adds it."
SOFTWARE = "This is a software adapter, which is slower than the CPU, so Auto never picks it."
KINDS = {"cuda": "CUDA", "webgpu": "WebGPU"}
"""In the order that Auto tries them."""

_searching = threading.Lock()
_found: dict[str, list[Adapter] | str] = {}


@dataclass(frozen=True)
class Device:
    """`name` is what `--device` takes. `reason` says why it is not available, or why Auto passes over it."""

    name: str
    title: str
    available: bool
    reason: str = ""


def list_devices() -> list[Device]:
    """The first call may load the GPUs' drivers."""
    devices = [Device(ON_CPU.device, ON_CPU.title, True)]
    crash = crashes.standing()
    for kind, title in reversed(KINDS.items()):
        if crash and crash.device == f"{kind} search" and expected(kind):
            devices.append(Device(kind, title, True, f"{crash} Choose it to try again."))
            continue
        try:
            found = search(kind)
        except DeviceError as error:
            devices.append(Device(kind, title, False, str(error)))
            continue
        for adapter in found:
            reason = SOFTWARE if adapter.software else ""
            if crash and crash.device == adapter.name:
                reason = f"{crash} Choose it to try again."
            devices.append(Device(adapter.name, adapter.title, True, reason))
    return devices


def expected(kind: str) -> bool:
    """Whether this machine and installation are meant to have such a device. It takes no time."""
    return runtime.has_cuda() if kind == "cuda" else adapters.webgpu_expected()


def search(kind: str) -> list[Adapter]:
    """At least one adapter, or `DeviceError`. Each process asks the drivers once."""
    if not expected(kind):
        no_cuda = "CUDA does not run on macOS." if sys.platform == "darwin" else CUDA_ADVICE
        raise DeviceError(no_cuda if kind == "cuda" else "No GPU was found.")
    with _searching:
        if kind not in _found:
            with crashes.watching(f"{kind} search", f"it looked for a GPU through {KINDS[kind]}"):
                try:
                    _found[kind] = adapters.cuda_adapters() if kind == "cuda" else adapters.webgpu_adapters()
                except DeviceError as error:
                    _found[kind] = str(error)
        found = _found[kind]
    if isinstance(found, str):
        raise DeviceError(found)
    return found
