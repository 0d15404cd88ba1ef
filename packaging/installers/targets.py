"""The platforms that we build for."""

import sys
from dataclasses import dataclass

PYTHON_VERSION = "3.12"
OLDEST_MACOS = "14.0"


@dataclass(frozen=True)
class Target:
    """The platform's name for us, for conda, for uv and for zig, and the folder of Python's standard library."""

    name: str
    conda: str
    wheels: str
    zig: str
    library: str


LINUX = Target("linux", "linux-64", "x86_64-manylinux_2_34", "x86_64-linux-gnu.2.34", f"lib/python{PYTHON_VERSION}")
WINDOWS = Target("windows", "win-64", "x86_64-pc-windows-msvc", "x86_64-windows-gnu", "Lib")
MACOS = Target("macos", "osx-arm64", "aarch64-apple-darwin", f"aarch64-macos.{OLDEST_MACOS}", LINUX.library)
TARGETS = {target.name: target for target in (LINUX, WINDOWS, MACOS)}
HOST = {"win32": WINDOWS, "darwin": MACOS}.get(sys.platform, LINUX)
