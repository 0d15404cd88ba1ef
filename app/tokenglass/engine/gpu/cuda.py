"""NVIDIA's GPUs, through ONNX Runtime's CUDA provider."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenglass.engine import runtime
from tokenglass.engine.gpu import nvidia
from tokenglass.engine.gpu.backend import Adapter, Backend
from tokenglass.engine.placement import DeviceError

_ADVICE = "CUDA is not installed; in a clone of Tokenglass's source, `python3 packaging/start.py cuda` adds it."


class CudaBackend(Backend):
    """The backend for CUDA, which only onnxruntime-gpu has. The arguments are its sources of facts."""

    kind, title, half_attention = "cuda", "CUDA", True

    def __init__(
        self,
        *,
        installed: Callable[[], bool] = runtime.has_cuda,
        cuda_devices: Callable[[], tuple[list[nvidia.Card], int]] = nvidia.cuda_devices,
    ) -> None:
        super().__init__()
        self._installed, self._cuda_devices = installed, cuda_devices

    def absence(self) -> str:
        if self._installed():
            return ""
        return "CUDA does not run on macOS." if sys.platform == "darwin" else _ADVICE

    def search(self) -> list[Adapter]:
        try:
            cards, driver = self._cuda_devices()
        except OSError as error:
            raise DeviceError(str(error)) from error
        # A newer driver would not help a card that is too old.
        if driver < nvidia.CUDA_13 and not all(card.refusal for card in cards):
            raise DeviceError("The NVIDIA driver is too old for CUDA 13. Install version 580 or later.")
        versions = f"ONNX Runtime {runtime.version()}, driver {driver}"
        return [
            Adapter(self.device_name(index), f"{card.name} (CUDA)", versions, refusal=card.refusal)
            for index, card in enumerate(cards)
        ]

    def open_session(self, device: str, graph: Path | bytes, options: Any) -> Any:
        return runtime.open_on_cuda(graph, options, runtime.split_device(device)[1])

    def to_device(self, device: str, session: Any, array: NDArray[Any]) -> Any:
        return runtime.copy_to(device, array)
