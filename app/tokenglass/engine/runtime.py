"""Opens ONNX Runtime sessions. This is the only module that imports ONNX Runtime."""

import contextlib
import functools
import importlib
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenglass.engine.cores import fast_cores
from tokenglass.engine.placement import DeviceError
from tokenglass.errors import InputError, TokenglassError

# The telemetry client starts during the import, so the switch must be set first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

CPU, WEBGPU, CUDA = "CPUExecutionProvider", "WebGpuExecutionProvider", "CUDAExecutionProvider"
_FATAL_ONLY = 4  # Failures arrive as exceptions, and an interrupted pass is no failure.


@dataclass(frozen=True)
class Hardware:
    """A display adapter as the operating system lists it. Only Windows gives a `description`."""

    vendor_id: int
    vendor: str
    description: str
    discrete: bool


def is_device_name(device: str) -> bool:
    """Only the spelling. Whether the device works shows when a model is opened on it."""
    return re.fullmatch(r"auto|cpu|(webgpu|cuda)(:(0|[1-9][0-9]?))?", device) is not None


def check_device(device: str) -> None:
    if not is_device_name(device):
        raise InputError(f"There is no device {device!r}. Use auto, cpu, or a name from `tokenglass devices`.")


def split_device(device: str) -> tuple[str, int]:
    """cuda:1 is ("cuda", 1), and cuda is ("cuda", 0)."""
    kind, _, index = device.partition(":")
    return kind, int(index or 0)


def version() -> str:
    return str(onnxruntime.__version__)


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def display_hardware() -> list[Hardware]:
    """This loads no driver."""
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    found = onnxruntime.capi._pybind_state.get_hardware_devices()
    return [
        Hardware(gpu.vendor_id, gpu.vendor, gpu.metadata.get("Description", ""), gpu.metadata.get("Discrete") == "1")
        for gpu in found
        if gpu.type == onnxruntime.OrtHardwareDeviceType.GPU
    ]


def webgpu_version() -> str:
    return str(_webgpu().ep_metadata.get("version", ""))


def open_session(graph: Path, *, threads: int | None = None, rewritten: bytes | None = None) -> Any:
    """On the CPU. `rewritten` stands in for the file `graph`, and reads the weights that lie beside it."""
    options = session_options(threads, graph.parent if rewritten else None)
    try:
        return open_on_cpu(rewritten or graph, options)
    except Exception as error:  # ONNX Runtime's exceptions have no common base.
        raise TokenglassError(f"ONNX Runtime could not load {graph}: {error}") from error


def open_on_cpu(graph: Path | bytes, options: Any) -> Any:
    return onnxruntime.InferenceSession(graph, options, providers=[CPU], enable_fallback=False)


def open_with_operators(graph: bytes, options: Any, library: Path) -> Any:
    """On the CPU, for a graph that uses the operators of `library`. It runs exactly as it is written."""
    options.register_custom_ops_library(str(library))
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return open_on_cpu(graph, options)


def open_on_cuda(graph: Path | bytes, options: Any, index: int) -> Any:
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    _load_cuda_libraries()
    # TF32 would round every product to 10 bits. The default arena would double as the cache grows.
    settings = {"device_id": index, "use_tf32": 0, "arena_extend_strategy": "kSameAsRequested"}
    session = _open_on_gpu(graph, options, [(CUDA, settings), CPU])
    if CUDA not in session.get_providers():
        raise DeviceError("NVIDIA's CUDA 13 and cuDNN 9 libraries are missing, or could not be loaded.")
    return session


def open_on_webgpu(graph: Path | bytes, options: Any, *, low_power: bool) -> Any:
    # The plugin ignores the device that it is given. This preference is its only way to choose among GPUs.
    options.add_provider_for_devices([_webgpu()], {"powerPreference": "low-power" if low_power else "high-performance"})
    session = _open_on_gpu(graph, options, None)
    if WEBGPU not in session.get_providers():
        raise DeviceError("WebGPU did not start. A newer graphics driver may help.")
    return session


def copy_to(device: str, array: NDArray[Any]) -> Any:
    """A copy of `array` that a session can bind, in the memory of the CPU or of a CUDA device."""
    kind, index = split_device(device)
    return onnxruntime.OrtValue.ortvalue_from_numpy(array.copy() if kind == "cpu" else array, kind, index)


def heavy_nodes_on_cpu(session: Any) -> list[str]:
    """The matrix and attention operators that a GPU's session leaves to the CPU."""
    parts = [part for part in session.get_provider_graph_assignment_info() if part.ep_name == CPU]
    operators = [node.op_type for part in parts for node in part.get_nodes()]
    return [operator for operator in operators if re.search("MatMul|Gemm|Attention", operator)]


def run_options() -> Any:
    """Setting `terminate` on these, from any thread, interrupts the pass that uses them."""
    options = onnxruntime.RunOptions()
    options.log_severity_level = _FATAL_ONLY
    # This is the default. Left out, it costs each pass a C++ exception, which takes 0.1 ms.
    options.add_run_config_entry("gpu_graph_id", "0")
    return options


def session_options(threads: int | None, weights_folder: Path | None = None) -> Any:
    """A graph that is given as bytes finds its weights in `weights_folder`."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads or default_threads(fast_cores())
    # Nodes run in the order written. The default order leaves the inspection outputs for last, which keeps
    # every layer's activations in memory until then.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    # Threads spin between the operators of a pass, but not between passes, when the window needs a core.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.prepack.enable_parallel", "1")
    if weights_folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
    return options


def default_threads(fast: int) -> int:
    """The environment's choice, or else one for each `fast` core. 0 leaves the choice to ONNX Runtime."""
    value = os.environ.get("TOKENGLASS_THREADS") or "0"
    if not (value.isdecimal() and int(value) <= 1024):
        raise InputError(f"TOKENGLASS_THREADS must be a whole number from 1 to 1,024, not {value!r}.")
    return int(value) or fast


def _open_on_gpu(graph: Path | bytes, options: Any, providers: list[Any] | None) -> Any:
    """A provider that fails to start leaves a CPU session, with no error."""
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's exceptions have no common base.
        raise DeviceError(f"ONNX Runtime could not load the model there: {str(error).strip()}") from error


@functools.cache
def _webgpu() -> Any:
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    try:
        plugin = importlib.import_module("onnxruntime_ep_webgpu")
    except ImportError as error:
        raise DeviceError(
            "The package onnxruntime-ep-webgpu is not installed, or has no build for this system."
        ) from error
    try:
        onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    except Exception as error:  # ONNX Runtime's exceptions have no common base.
        raise DeviceError(f"The WebGPU plugin could not be loaded: {str(error).strip()}") from error
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == WEBGPU:
            return device
    onnxruntime.unregister_execution_provider_library("webgpu")
    raise DeviceError("The WebGPU plugin found no GPU.")


@functools.cache
def _load_cuda_libraries() -> None:
    """pip puts them where the system does not look. ONNX Runtime prints those that it misses to standard output."""
    with contextlib.redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()
