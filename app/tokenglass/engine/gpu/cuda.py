"""NVIDIA's GPUs, through ONNX Runtime's CUDA provider."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenglass.engine import runtime
from tokenglass.engine.gpu import nvidia
from tokenglass.engine.gpu.backend import Adapter, Backend

_ADVICE = "CUDA is not installed; in a clone of Tokenglass's source, `python3 packaging/start.py cuda` adds it."


class CudaBackend(Backend):
    """The backend for CUDA, which only onnxruntime-gpu has."""

    kind, title, half_attention = "cuda", "CUDA", True

    def __init__(self, *, installed: Callable[[], bool] = runtime.has_cuda) -> None:
        super().__init__()
        self._installed = installed

    def absence(self) -> str:
        if self._installed():
            return ""
        return "CUDA does not run on macOS." if sys.platform == "darwin" else _ADVICE

    def search(self) -> list[Adapter]:
        names, driver = nvidia.cuda_devices()
        versions = f"ONNX Runtime {runtime.version()}, driver {driver}"
        return [Adapter(self.device_name(index), f"{name} (CUDA)", versions) for index, name in enumerate(names)]

    def open_session(self, device: str, graph: Path | bytes, options: Any) -> Any:
        return runtime.open_on_cuda(graph, options, runtime.split_device(device)[1])

    def to_device(self, device: str, session: Any, array: NDArray[Any]) -> Any:
        return runtime.copy_to(device, array)
