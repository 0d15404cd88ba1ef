"""Installs Tokenglass into the clone's .venv, the first time, and starts it.

    python3 packaging/start.py [ARGUMENTS]         runs `tokenglass ARGUMENTS`; with none, the window opens
    python3 packaging/start.py test [ARGUMENTS]    runs `pytest ARGUMENTS` at the top of the clone
    python3 packaging/start.py cuda                adds CUDA, for NVIDIA's GPUs; `cuda off` takes it away

This file keeps to syntax that Python 3.6 can parse, so that an old Python gets as far as the message below.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"Tokenglass needs Python 3.11 or later, and this is Python {sys.version.split()[0]}. "
        "Install a newer one from python.org or your system's packages, and run this command with it."
    )

import hashlib
import importlib.util
import os
import re
import signal
import subprocess
import tomllib
from pathlib import Path

import system_packages

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
STAMP = VENV / "tokenglass-installed"
CUDA = VENV / "tokenglass-cuda"
NVIDIA = ROOT / "app/tokenglass/engine/gpu/nvidia.py"
PINS = "packaging/versions.txt"
COMPILED = "app/tokenglass/engine/kernels/native/*.[ch]"  # Installing compiles these.
SITE_PACKAGES = ("lib/*/site-packages", "Lib/site-packages")
UNFINISHED = "unfinished"
FAILED = "Tokenglass could not be installed; pip gives the cause above. Mend it and run this command again."
WITHOUT_WINDOW = {"run", "tokenize", "template", "inspect", "chats", "models", "devices", "bench", "serve"}
WITHOUT_WINDOW |= {"-h", "--help", "--version"}
# The two runtimes install into the same folder, so an environment must hold exactly one.
PLAIN, GPU, GPU_AND_LIBRARIES = "onnxruntime", "onnxruntime-gpu", "onnxruntime-gpu[cuda,cudnn]"
CUDA_CHOICES = {"": GPU_AND_LIBRARIES, "system": GPU, "off": PLAIN}
CUDA_USAGE = """Use one of these:

    python3 packaging/start.py cuda           adds CUDA, with NVIDIA's libraries
    python3 packaging/start.py cuda system    adds CUDA, using this system's own CUDA 13 and cuDNN 9
    python3 packaging/start.py cuda off       takes it away again"""


def main(arguments: list[str]) -> int:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if arguments[:1] == ["cuda"]:
        return change_runtime(" ".join(arguments[1:]))
    testing = arguments[:1] == ["test"]
    if sys.platform == "linux" and (testing or WITHOUT_WINDOW.isdisjoint(arguments)):
        # Most of the libraries serve X11, where Qt aborts without them. Its other platforms may well start.
        on_x11 = not (testing or os.environ.get("WAYLAND_DISPLAY") or os.environ.get("QT_QPA_PLATFORM"))
        if not system_packages.provide_qt_libraries() and on_x11:
            return 1
    install(testing, chosen_runtime())
    if testing:
        os.chdir(ROOT)
        return launch("pytest", arguments[1:] or ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile"])
    return launch("tokenglass", arguments)


def change_runtime(how: str) -> int:
    if how not in CUDA_CHOICES:
        print(CUDA_USAGE, file=sys.stderr)
        return 0 if how in ("-h", "--help") else 2
    if sys.platform == "darwin" and how != "off":
        sys.exit("CUDA does not run on macOS. Tokenglass already reaches a Mac's GPU through WebGPU.")
    refusal = "" if how == "off" else cuda_refusal()
    if refusal:
        sys.exit(f"{refusal} Nothing was installed.")
    install(False, CUDA_CHOICES[how])
    return launch("tokenglass", ["devices"])


def cuda_refusal() -> str:
    """Why CUDA could use none of this computer's cards. Another process asks, since a driver may crash."""
    command = [sys.executable, "-I", str(NVIDIA)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.strip()


def chosen_runtime() -> str:
    found = CUDA.read_text(errors="replace") if CUDA.exists() else ""
    return found if found in CUDA_CHOICES.values() else PLAIN


def install(testing: bool, runtime: str) -> None:
    """The stamp says what .venv holds. While pip works it says so, and a run that finds that starts afresh."""
    inputs = [ROOT / PINS, ROOT / "pyproject.toml", *sorted(ROOT.glob(COMPILED))]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in inputs)).hexdigest()
    found = STAMP.read_text(errors="replace") if STAMP.exists() else ""
    testing = testing or found == f"{digest} .[dev]"
    wanted = f"{digest} {'.[dev]' if testing else '.'}"
    before = chosen_runtime()
    if found == wanted and runtime == before and succeeds("-c", "import tokenglass"):
        return
    print(f"Installing Tokenglass into {VENV}. This happens once, and needs the network.", file=sys.stderr)
    if found == UNFINISHED or not succeeds("-m", "pip", "--version"):
        create_environment()
        CUDA.write_text(before)
        found = ""
    STAMP.write_text(UNFINISHED)
    if not install_packages(testing, runtime):
        # pip undoes what it cannot finish, so what worked before still does, unless it left two runtimes.
        STAMP.write_text(UNFINISHED if has_both_runtimes() else found)
        sys.exit(FAILED)
    if not keep_only(runtime):
        sys.exit(FAILED)
    link_relatively()
    CUDA.write_text(runtime)
    STAMP.write_text(wanted)


def install_packages(testing: bool, runtime: str) -> bool:
    if runtime == PLAIN:
        return pip("install", "-c", PINS, "-e", ".[dev]" if testing else ".")
    # The project itself asks for the plain runtime, so pip is given its other requirements directly.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needs = project["dependencies"] + (project["optional-dependencies"]["dev"] if testing else [])
    needs = [re.sub(r"^onnxruntime(?![\w-])", runtime, need) for need in needs]
    return pip("install", "-c", PINS, *needs) and pip("install", "--no-deps", "-e", ".")


def keep_only(runtime: str) -> bool:
    """The new runtime came first, so a failed download spoils nothing. Removing the old one takes files of both."""
    libraries = installed("nvidia_*") if chosen_runtime() == GPU_AND_LIBRARIES != runtime else []
    if libraries and not pip("uninstall", "--yes", *libraries):
        return False
    if not has_both_runtimes():
        return True
    return pip("uninstall", "--yes", PLAIN, GPU) and pip("install", "--no-deps", "-c", PINS, runtime.partition("[")[0])


def has_both_runtimes() -> bool:
    return len(installed("onnxruntime", "onnxruntime_gpu")) == 2


def installed(*names: str) -> list[str]:
    patterns = [f"{folder}/{name}-*.dist-info" for folder in SITE_PACKAGES for name in names]
    return sorted({record.name.partition("-")[0] for pattern in patterns for record in VENV.glob(pattern)})


def create_environment() -> None:
    if not all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
        if not system_packages.provide_venv():
            sys.exit(1)
        importlib.invalidate_caches()
    import venv

    venv.create(VENV, clear=True, with_pip=True, symlinks=sys.platform != "win32")


def pip(*arguments: str) -> bool:
    # Standard input and output belong to the command that follows, which may be in a pipe.
    command = [str(PYTHON), "-P", "-m", "pip", arguments[0], "--disable-pip-version-check", *arguments[1:]]
    status = subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if status < 0:  # Killed, with no chance to undo anything.
        raise KeyboardInterrupt
    return status == 0


def link_relatively() -> None:
    """pip records the clone's full path. A relative one survives a move, and any code page that reads it."""
    for folder in SITE_PACKAGES:
        for link in VENV.glob(f"{folder}/*tokenglass*.pth"):
            link.write_text(os.path.relpath(ROOT / "app", link.parent.resolve()) + "\n")


def succeeds(*arguments: str) -> bool:
    try:
        return subprocess.run([str(PYTHON), "-I", *arguments], capture_output=True).returncode == 0
    except OSError:
        return False


def launch(module: str, arguments: list[str]) -> int:
    command = [str(PYTHON), "-P", "-m", module, *arguments]
    if sys.platform != "win32":
        os.execv(command[0], command)
    # Windows cannot replace a process. Ctrl+C reaches the child too, which knows what to do with it.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("The installation was interrupted. Run this command again to finish it.")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"Tokenglass could not be set up in {VENV}: {error}")
