"""Finds the GPUs that WebGPU and CUDA can reach. A search that finds none raises `DeviceError` with the reason."""

import os
import sys
from dataclasses import dataclass

from tokenglass.engine import runtime
from tokenglass.engine.gpu import nvidia, vulkan
from tokenglass.engine.placement import DeviceError

# The PCI vendors of virtual machines' screens and of servers' management chips: Cirrus, Matrox, QEMU, Microsoft,
# VMware, ASPEED, Red Hat, Amazon and VirtualBox. Behind these, WebGPU could only be software.
_SCREENS_ONLY = {0x1013, 0x102B, 0x1234, 0x1414, 0x15AD, 0x1A03, 0x1B36, 0x1D0F, 0x80EE}


@dataclass(frozen=True)
class Adapter:
    """`name` is what `--device` takes. `versions` changes when the software that drives it does."""

    name: str
    title: str
    versions: str
    software: bool = False


def webgpu_expected() -> bool:
    """Whether a search is worth its time and memory. This loads no driver."""
    return os.environ.get("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER") == "1" or bool(_hardware())


def webgpu_adapters() -> list[Adapter]:
    """The plugin can be asked only for the fastest GPU or the most frugal, so there are at most two."""
    versions = f"ONNX Runtime {runtime.version()}, WebGPU {runtime.webgpu_version()}"
    if sys.platform == "linux":
        found = _first_of_each_type(vulkan.physical_devices())
    else:
        found = _first_of_each_type(
            [
                vulkan.PhysicalDevice(
                    gpu.description or f"{gpu.vendor} GPU".strip(),
                    vulkan.DISCRETE if gpu.discrete else vulkan.INTEGRATED,
                    driver=0,
                )
                for gpu in _hardware()
            ]
            or [vulkan.PhysicalDevice("Software adapter", vulkan.SOFTWARE, driver=0)]
        )
    if not found:
        raise DeviceError("Vulkan found no GPU. Install your GPU's Vulkan driver, such as mesa-vulkan-drivers.")
    return [
        Adapter(
            _name("webgpu", index),
            f"{gpu.name} (WebGPU)",
            f"{versions}, driver {gpu.driver}",
            software=gpu.type == vulkan.SOFTWARE,
        )
        for index, gpu in enumerate(found)
    ]


def cuda_adapters() -> list[Adapter]:
    names, driver = nvidia.cuda_devices()
    versions = f"ONNX Runtime {runtime.version()}, driver {driver}"
    return [Adapter(_name("cuda", index), f"{name} (CUDA)", versions) for index, name in enumerate(names)]


def _hardware() -> list[runtime.Hardware]:
    return [gpu for gpu in runtime.display_hardware() if gpu.vendor_id not in _SCREENS_ONLY]


def _first_of_each_type(found: list[vulkan.PhysicalDevice]) -> list[vulkan.PhysicalDevice]:
    """As WebGPU ranks them: a discrete GPU, then an integrated one. Anything else serves only if there is neither."""
    best = [next((gpu for gpu in found if gpu.type == kind), None) for kind in (vulkan.DISCRETE, vulkan.INTEGRATED)]
    return [gpu for gpu in best if gpu] or sorted(found, key=lambda gpu: gpu.type == vulkan.SOFTWARE)[:1]


def _name(kind: str, index: int) -> str:
    return f"{kind}:{index}" if index else kind
