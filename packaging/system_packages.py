"""What Tokenglass needs on Linux that pip cannot bring: installed where that is allowed, and otherwise named."""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

# What Qt's libraries and its X11 plugin link to, beyond the C library, with the packages for apt and for pacman.
# dnf and zypper take a library's own name.
LIBRARIES = {
    "libbrotlicommon.so.1": ("libbrotli1", "brotli"),
    "libbrotlidec.so.1": ("libbrotli1", "brotli"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus"),
    "libEGL.so.1": ("libegl1", "libglvnd"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libfreetype.so.6": ("libfreetype6", "freetype2"),
    "libGL.so.1": ("libgl1", "libglvnd"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libgssapi_krb5.so.2": ("libgssapi-krb5-2", "krb5"),
    "libgthread-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libstdc++.so.6": ("libstdc++6", "gcc-libs"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libx11"),
    "libX11.so.6": ("libx11-6", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-render.so.0": ("libxcb-render0", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-shm.so.0": ("libxcb-shm0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb"),
    "libxcb.so.1": ("libxcb1", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libz.so.1": ("zlib1g", "zlib"),
    "libzstd.so.1": ("libzstd1", "zstd"),
}
VULKAN = "libvulkan.so.1"
FONT = "a font"
FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts")

# Each installer's commands, the last of which takes the packages, and its package of fonts.
INSTALLERS = {
    "apt-get": (["update", "install -y --no-install-recommends"], "fonts-dejavu-core"),
    "dnf": (["install -y"], "dejavu-sans-fonts"),
    "pacman": (["-S --needed --noconfirm"], "ttf-dejavu"),
    "zypper": (["--non-interactive install"], "dejavu-fonts"),
}


def provide_qt_libraries() -> bool:
    missing = [name for name in LIBRARIES if not loads(name)] + ([] if has_font() else [FONT])
    if not missing:
        return True
    _say(f"The window needs {', '.join(missing)}, which this system lacks.")
    installer = next(filter(shutil.which, INSTALLERS), None)
    if installer is None:
        _say("Install them with your system's package manager, and run this command again.")
        return False
    return _install(installer, sorted({_package(installer, name) for name in missing}))


def provide_vulkan() -> bool:
    """The loader through which WebGPU reaches a driver. A GPU's Vulkan driver brings it along."""
    if loads(VULKAN):
        return True
    installer = next(filter(shutil.which, INSTALLERS), None)
    return installer is not None and _install(installer, [_package(installer, VULKAN)])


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


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def has_font() -> bool:
    folders = (Path(os.path.expanduser(folder)) for folder in FONT_FOLDERS)  # noqa: PTH111 - there may be no home
    return any(any(folder.rglob("*.[ot]t[fc]")) for folder in folders)


def _package(installer: str, name: str) -> str:
    if name == FONT:
        return INSTALLERS[installer][1]
    apt, pacman = ("libvulkan1", "vulkan-icd-loader") if name == VULKAN else LIBRARIES[name]
    return {"apt-get": apt, "pacman": pacman}.get(installer, f"{name}()(64bit)")


def _install(installer: str, packages: list[str]) -> bool:
    commands = [[installer, *words.split()] for words in INSTALLERS[installer][0]]
    commands[-1] += packages
    root = os.geteuid() == 0
    if root or (shutil.which("sudo") and subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode == 0):
        prefix = [] if root else ["sudo", "-n"]
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        # Only the last status counts: one dead source fails `apt-get update`, though the others serve.
        for command in commands:
            _say(f"Running: {shlex.join(prefix + command)}")
            status = subprocess.call(prefix + command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=environment)
        if status == 0:
            return True
    line = " && ".join(shlex.join(command if root else ["sudo", *command]) for command in commands)
    _say(f"Install what is missing with this line, and run this command again:\n\n    {line}\n")
    return False


def _say(message: str) -> None:
    print(message, file=sys.stderr)
