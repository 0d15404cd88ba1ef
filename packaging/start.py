"""Installs Tokenglass into the clone's .venv, the first time, and starts it.

    python3 packaging/start.py [ARGUMENTS]         runs `tokenglass ARGUMENTS`; with none, the window opens
    python3 packaging/start.py test [ARGUMENTS]    runs `pytest ARGUMENTS` at the top of the clone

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
import signal
import subprocess
from pathlib import Path

import system_packages

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
STAMP = VENV / "tokenglass-installed"
PINS = "packaging/versions.txt"
UNFINISHED = "unfinished"
WITHOUT_WINDOW = {"run", "tokenize", "template", "inspect", "chats", "models", "devices", "bench"}
WITHOUT_WINDOW |= {"-h", "--help", "--version"}


def main(arguments: list[str]) -> int:
    testing = arguments[:1] == ["test"]
    if sys.platform == "linux" and (testing or WITHOUT_WINDOW.isdisjoint(arguments)):
        # Most of the libraries serve X11, where Qt aborts without them. Its other platforms may well start.
        on_x11 = not (testing or os.environ.get("WAYLAND_DISPLAY") or os.environ.get("QT_QPA_PLATFORM"))
        if not system_packages.provide_qt_libraries() and on_x11:
            return 1
    install(testing)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if testing:
        os.chdir(ROOT)
        return launch("pytest", arguments[1:])
    return launch("tokenglass", arguments)


def install(testing: bool) -> None:
    """The stamp says what .venv holds. While pip works it says so, and a run that finds that starts afresh."""
    digest = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in (PINS, "pyproject.toml"))).hexdigest()
    target = ".[dev]" if testing else "."
    wanted = f"{digest} {target}"
    found = STAMP.read_text(errors="replace") if STAMP.exists() else ""
    if found in (wanted, f"{digest} .[dev]") and succeeds("-c", "import tokenglass"):
        return
    print(f"Installing Tokenglass into {VENV}. This happens once, and needs the network.", file=sys.stderr)
    if found == UNFINISHED or not succeeds("-m", "pip", "--version"):
        create_environment()
        found = ""
    STAMP.write_text(UNFINISHED)
    if not pip_install(target):
        STAMP.write_text(found)  # pip undoes what it cannot finish, so what worked before still does.
        sys.exit("Tokenglass could not be installed; pip gives the cause above. Mend it and run this command again.")
    link_relatively()
    STAMP.write_text(wanted)


def create_environment() -> None:
    if not all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
        if not system_packages.provide_venv():
            sys.exit(1)
        importlib.invalidate_caches()
    import venv

    venv.create(VENV, clear=True, with_pip=True, symlinks=sys.platform != "win32")


def pip_install(target: str) -> bool:
    # Standard input and output belong to the command that follows, which may be in a pipe.
    command = [str(PYTHON), "-P", "-m", "pip", "install", "--disable-pip-version-check", "-c", PINS, "-e", target]
    status = subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if status < 0:  # Killed, with no chance to undo anything.
        raise KeyboardInterrupt
    return status == 0


def link_relatively() -> None:
    """pip records the clone's full path. A relative one survives a move, and any code page that reads it."""
    for pattern in ("lib/*/site-packages/*tokenglass*.pth", "Lib/site-packages/*tokenglass*.pth"):
        for link in VENV.glob(pattern):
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
