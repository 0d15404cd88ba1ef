"""Any vendor's GPUs, through ONNX Runtime's WebGPU plugin."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenglass.engine import runtime
from tokenglass.engine.gpu import vulkan
from tokenglass.engine.gpu.backend import Adapter, Backend
from tokenglass.engine.placement import DeviceError, DeviceTakenError

# The PCI vendors of virtual machines' screens and of servers' management chips: Cirrus, Matrox, QEMU, Microsoft,
# VMware, ASPEED, Red Hat, Amazon and VirtualBox. Behind these, WebGPU could only be software.
_SCREENS_ONLY = {0x1013, 0x102B, 0x1234, 0x1414, 0x15AD, 0x1A03, 0x1B36, 0x1D0F, 0x80EE}


class WebGpuBackend(Backend):
    """The backend for WebGPU. The arguments are its sources of facts about this computer."""

    kind, title = "webgpu", "WebGPU"

    def __init__(
        self,
        *,
        display_hardware: Callable[[], list[runtime.Hardware]] = runtime.display_hardware,
        vulkan_devices: Callable[[], list[vulkan.PhysicalDevice]] = vulkan.physical_devices,
        plugin_version: Callable[[], str] = runtime.webgpu_version,
    ) -> None:
        super().__init__()
        self._display_hardware, self._vulkan_devices = display_hardware, vulkan_devices
        self._plugin_version = plugin_version
        self._in_use: str | None = None

    def absence(self) -> str:
        software = os.environ.get("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER") == "1"
        return "" if software or self._hardware() else "No GPU was found."

    def search(self) -> list[Adapter]:
        """The plugin can be asked only for the fastest GPU or the most frugal, so there are at most two."""
        versions = f"ONNX Runtime {runtime.version()}, WebGPU {self._plugin_version()}"
        found = _first_of_each_type(self._vulkan_devices() if sys.platform == "linux" else self._system_devices())
        if not found:
            raise DeviceError("Vulkan found no GPU. Install your GPU's Vulkan driver, such as mesa-vulkan-drivers.")
        return [
            Adapter(
                self.device_name(index),
                f"{gpu.name} (WebGPU)",
                f"{versions}, driver {gpu.driver}",
                software=gpu.type == vulkan.SOFTWARE,
            )
            for index, gpu in enumerate(found)
        ]

    def open_session(self, device: str, graph: Path | bytes, options: Any) -> Any:
        self.claim(device)
        return runtime.open_on_webgpu(graph, options, low_power=runtime.split_device(device)[1] > 0)

    def to_device(self, device: str, session: Any, array: NDArray[Any]) -> Any:
        value = session.create_ortvalue_from_shape_and_type(array.shape, array.dtype.type, self.kind)
        value.update_inplace(array)
        return value

    def claim(self, device: str) -> None:
        """The plugin keeps the first GPU that it opens, and would run every later session there without a word."""
        if self._in_use not in (None, device):
            raise DeviceTakenError(
                "WebGPU keeps one GPU until Tokenglass ends. Choose the CPU, restart, then choose this GPU."
            )
        self._in_use = device

    def _hardware(self) -> list[runtime.Hardware]:
        return [gpu for gpu in self._display_hardware() if gpu.vendor_id not in _SCREENS_ONLY]

    def _system_devices(self) -> list[vulkan.PhysicalDevice]:
        """The GPUs of Windows or macOS, in Vulkan's terms."""
        return [
            vulkan.PhysicalDevice(
                gpu.description or f"{gpu.vendor} GPU".strip(),
                vulkan.DISCRETE if gpu.discrete else vulkan.INTEGRATED,
                driver=0,
            )
            for gpu in self._hardware()
        ] or [vulkan.PhysicalDevice("Software adapter", vulkan.SOFTWARE, driver=0)]


def _first_of_each_type(found: list[vulkan.PhysicalDevice]) -> list[vulkan.PhysicalDevice]:
    """As WebGPU ranks them: a discrete GPU, then an integrated one. Anything else serves only if there is neither."""
    best = [next((gpu for gpu in found if gpu.type == kind), None) for kind in (vulkan.DISCRETE, vulkan.INTEGRATED)]
    return [gpu for gpu in best if gpu] or sorted(found, key=lambda gpu: gpu.type == vulkan.SOFTWARE)[:1]
