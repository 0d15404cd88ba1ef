"""The devices that a model can be asked to run on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tokenglass.engine.gpu.backend import Backend
from tokenglass.engine.gpu.crashes import CrashHistory
from tokenglass.engine.gpu.cuda import CudaBackend
from tokenglass.engine.gpu.trial import RunTrial, run_trial
from tokenglass.engine.gpu.webgpu import WebGpuBackend
from tokenglass.engine.kernels.choice import STOCK
from tokenglass.engine.kernels.library import available_kernels
from tokenglass.engine.placement import ON_CPU, DeviceError
from tokenglass.library.fit import Runtime

SOFTWARE = "This is a software adapter, which is slower than the CPU, so Auto never picks it."


@dataclass(frozen=True)
class Gpus:
    """The GPUs that a process can reach, and what it has learnt of them. Auto tries the `backends` in order."""

    backends: Sequence[Backend]
    run_trial: RunTrial = run_trial
    crashes: CrashHistory = field(default_factory=CrashHistory)


SYSTEM_GPUS = Gpus((CudaBackend(), WebGpuBackend()))


@dataclass(frozen=True)
class Device:
    """One entry in the list of devices.

    `name` is what `--device` takes. `reason` says why it is not available, or why Auto passes over it.
    """

    name: str
    title: str
    available: bool
    reason: str = ""


def list_devices(gpus: Gpus = SYSTEM_GPUS) -> list[Device]:
    """The first call may load the GPUs' drivers."""
    devices = [Device(ON_CPU.device, ON_CPU.title, True)]
    crash = gpus.crashes.standing()
    for backend in reversed(gpus.backends):
        if crash and crash.device == f"{backend.kind} search" and not backend.absence():
            devices.append(Device(backend.kind, backend.title, True, f"{crash} Choose it to try again."))
            continue
        try:
            found = backend.adapters()
        except DeviceError as error:
            devices.append(Device(backend.kind, backend.title, False, str(error)))
            continue
        for adapter in found:
            reason = SOFTWARE if adapter.software else ""
            if crash and crash.device == adapter.name:
                reason = f"{crash} Choose it to try again."
            devices.append(Device(adapter.name, adapter.title, not adapter.refusal, adapter.refusal or reason))
    return devices


def runtime_on(device: str) -> Runtime:
    """What would run a quantised model there. Auto counts as the CPU, which it falls back on."""
    if device not in ("auto", "cpu"):
        return "gpu"
    return "stock" if available_kernels().name == STOCK else "native"
