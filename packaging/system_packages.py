"""What Tokenglass needs on Linux that pip cannot bring: installed where that is allowed, and otherwise named."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "app"))

from tokenglass.ui.shell import system_libraries
from tokenglass.ui.shell.system_libraries import FONT, VULKAN, find_installer, loads, packages

LIBRARIES = system_libraries.LIBRARIES
FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts")


def provide_qt_libraries() -> bool:
    missing = [name for name in LIBRARIES if not loads(name)] + ([] if has_font() else [FONT])
    if not missing:
        return True
    _say(system_libraries.lack(missing))
    installer = find_installer()
    if installer is None:
        _say("Install them with your system's package manager, and run this command again.")
        return False
    return _install(installer, packages(installer, missing))


def provide_vulkan() -> bool:
    """The loader through which WebGPU reaches a driver. A GPU's Vulkan driver brings it along."""
    if loads(VULKAN):
        return True
    installer = find_installer()
    return installer is not None and _install(installer, packages(installer, [VULKAN]))


def provide_venv() -> bool:
    """Debian and Ubuntu leave ensurepip out of their Python."""
    _say("This Python lacks the venv or ensurepip module.")
    if not shutil.which("apt-get"):
        _say("Install a complete Python, such as the one from python.org, and run this command with it.")
        return False
    return _install("apt-get", [f"python3.{sys.version_info.minor}-venv"])


def provide_from_debian(package: str) -> bool:
    """For tests that need a program of Debian's."""
    return bool(shutil.which("apt-get")) and _install("apt-get", [package])


def has_font() -> bool:
    folders = (Path(os.path.expanduser(folder)) for folder in FONT_FOLDERS)  # noqa: PTH111 - there may be no home
    return any(any(folder.rglob("*.[ot]t[fc]")) for folder in folders)


def _install(installer: str, names: list[str]) -> bool:
    root = os.geteuid() == 0
    if root or (shutil.which("sudo") and subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode == 0):
        prefix = [] if root else ["sudo", "-n"]
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        # Only the last status counts: one dead source fails `apt-get update`, though the others serve.
        for command in system_libraries.install_commands(installer, names):
            _say(f"Running: {shlex.join(prefix + command)}")
            status = subprocess.call(prefix + command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=environment)
        if status == 0:
            return True
    line = system_libraries.install_line(installer, names)
    _say(f"Install what is missing with this line, and run this command again:\n\n    {line}\n")
    return False


def _say(message: str) -> None:
    print(message, file=sys.stderr)
