"""What a bug report needs to know. None of it comes from a chat."""

import platform
from pathlib import Path

import psutil
from PySide6.QtCore import QSysInfo, qVersion
from PySide6.QtGui import QGuiApplication

from tokenglass import __version__, log
from tokenglass.service.model_host import ModelHost
from tokenglass.ui.widgets.wording import model_text

_PACKAGES = {
    "onnxruntime": "ONNX Runtime",
    "onnxruntime-gpu": "ONNX Runtime for CUDA",
    "onnxruntime-ep-webgpu": "WebGPU plugin",
    "tokenizers": "tokenizers",
    "numpy": "NumPy",
}
_LOG_LINES = 100


def system_line() -> str:
    system = f"{QSysInfo.prettyProductName()}, {QSysInfo.currentCpuArchitecture()}, {QGuiApplication.platformName()}"
    return f"Tokenglass {__version__} on {system}"


def model_line(host: ModelHost) -> str:
    return model_text(host.model.info) if host.model else f"{host.choice.source.title} ({host.state})"


def facts(host: ModelHost) -> dict[str, str]:
    from importlib import metadata  # A slow import, which a launch does not need.

    memory = psutil.virtual_memory().total / 2**30
    placement = host.model.decoder.placement if host.model else None
    found = {
        "Model": model_line(host),
        "Device": ". ".join(filter(None, (placement.title, placement.note))) if placement else "None in use",
        "Computer": f"{psutil.cpu_count()} threads, {memory:.1f} GiB",
        "Python": platform.python_version(),
        "Qt": str(qVersion()),
    }
    for package, title in _PACKAGES.items():
        for distribution in metadata.distributions(name=package):
            found.setdefault(title, distribution.version)
    return found


def diagnostics(host: ModelHost | None) -> str:
    lines = [system_line()]
    if host:
        lines += [f"{name}: {value}" for name, value in facts(host).items()]
        lines += [f"Model's problem: {host.problem}"] if host.problem else []
    text = "\n".join([*lines, "", *log.last_lines(_LOG_LINES)])
    home = Path.home()
    return text.replace(str(home), "~") if home.name else text
