"""The libraries that Qt needs on Linux and pip cannot bring, and the commands that install them.

packaging/start.py reads this before anything is installed, so it imports only the standard library.
"""

import ctypes
import os
import shlex
import shutil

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

# Each installer's commands, the last of which takes the packages, and its package of fonts.
INSTALLERS = {
    "apt-get": (["update", "install -y --no-install-recommends"], "fonts-dejavu-core"),
    "dnf": (["install -y"], "dejavu-sans-fonts"),
    "pacman": (["-S --needed --noconfirm"], "ttf-dejavu"),
    "zypper": (["--non-interactive install"], "dejavu-fonts"),
}


def advice() -> str | None:
    """What this Linux lacks and how to install it, or None if it lacks nothing."""
    missing = [name for name in LIBRARIES if not loads(name)]
    if not missing:
        return None
    installer = find_installer()
    if installer is None:
        return f"{lack(missing)} Install that with your system's package manager."
    return (
        f"{lack(missing)} Install that with this line:\n\n    {install_line(installer, packages(installer, missing))}"
    )


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def lack(missing: list[str]) -> str:
    return f"The window needs {', '.join(missing)}, which this system lacks."


def find_installer() -> str | None:
    return next(filter(shutil.which, INSTALLERS), None)


def packages(installer: str, missing: list[str]) -> list[str]:
    return sorted({_package(installer, name) for name in missing})


def install_commands(installer: str, names: list[str]) -> list[list[str]]:
    commands = [[installer, *words.split()] for words in INSTALLERS[installer][0]]
    commands[-1] += names
    return commands


def install_line(installer: str, names: list[str]) -> str:
    prefix = [] if os.geteuid() == 0 else ["sudo"]
    return " && ".join(shlex.join(prefix + command) for command in install_commands(installer, names))


def _package(installer: str, name: str) -> str:
    if name == FONT:
        return INSTALLERS[installer][1]
    apt, pacman = ("libvulkan1", "vulkan-icd-loader") if name == VULKAN else LIBRARIES[name]
    return {"apt-get": apt, "pacman": pacman}.get(installer, f"{name}()(64bit)")
