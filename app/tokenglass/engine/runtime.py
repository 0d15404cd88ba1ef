"""Opens ONNX Runtime sessions. This is the only module that imports ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

from tokenglass.errors import InputError, TokenglassError

# The telemetry client starts during the import, so the switch must be set first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

_FATAL_ONLY = 4  # Failures arrive as exceptions, and an interrupted pass is no failure.


def check_device(device: str) -> None:
    if device not in ("auto", "cpu"):
        raise TokenglassError(
            f"The device {device} cannot be used: this version runs on the CPU only. Use --device cpu."
        )


def open_session(graph: Path, device: str = "auto", threads: int | None = None) -> Any:
    check_device(device)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads or _default_threads()
    # Nodes run in the order written. The default order leaves the inspection outputs for last, which keeps
    # every layer's activations in memory until then.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    # Threads spin between the operators of a pass, but not between passes, when the window needs a core.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's exceptions have no common base.
        raise TokenglassError(f"ONNX Runtime could not load {graph}: {error}") from error


def _default_threads() -> int:
    """0 leaves the choice to ONNX Runtime."""
    value = os.environ.get("TOKENGLASS_THREADS") or "0"
    if not (value.isdecimal() and int(value) <= 1024):
        raise InputError(f"TOKENGLASS_THREADS must be a whole number from 1 to 1,024, not {value!r}.")
    return int(value)


def run_options() -> Any:
    """Setting `terminate` on these, from any thread, interrupts the pass that uses them."""
    options = onnxruntime.RunOptions()
    options.log_severity_level = _FATAL_ONLY
    return options
