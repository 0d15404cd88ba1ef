"""Reads the bundle's programs and libraries, to find what would not load on a user's computer."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lief  # type: ignore[import-not-found]
import system_packages

from installers.targets import LINUX, MACOS, OLDEST_MACOS, Target

lief.logging.disable()

_MAGIC = (b"\x7fELF", b"MZ\x90\x00", b"MZx\x00", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
# What the package depends on for Wayland, beside the X11 libraries that a clone needs too.
WAYLAND = {"libwayland-client.so.0": "libwayland-client0", "libwayland-cursor.so.0": "libwayland-cursor0"}
_GLIBC = re.compile(r"(ld-linux-x86-64|libc|libdl|libgcc_s|libm|libpthread|libresolv|librt|libutil)\.so\.\d")
# Parts of Windows 10. The VC++ runtime is not, though Wine has one.
_WINDOWS = re.compile(
    r"""(api-ms-win-.+|advapi32|authz|bcrypt|bcryptprimitives|cabinet|combase|comdlg32|crypt32|d3d9|d3d11|d3d12
    |d3dcompiler_47|dbghelp|dnsapi|dwmapi|dwrite|dxgi|gdi32|imm32|iphlpapi|kernel32|mpr|msi|msvcrt|netapi32|ntdll|ole32
    |oleaut32|pdh|powrprof|propsys|psapi|rpcrt4|secur32|setupapi|shell32|shlwapi|uiautomationcore|user32|userenv|uxtheme
    |version|winhttp|winmm|ws2_32|wtsapi32)\.dll""",
    re.VERBOSE,
)


def find(tree: Path) -> list[Path]:
    def is_binary(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(4) in _MAGIC

    return [path for path in sorted(tree.rglob("*")) if path.is_file() and not path.is_symlink() and is_binary(path)]


def check(target: Target, tree: Path) -> set[str]:
    """Ends the build at a fault. Returns the libraries that the system must have."""
    files, faults, outside = find(tree), [], set()
    carried = {path.name.lower() for path in tree.rglob("*")}
    for path in files:
        if target is MACOS:
            faults += [f"{path} {fault}" for fault in _mac_faults(path, lief.parse(path))]
            continue
        for name in lief.parse(path).libraries:
            if name.lower() in carried:
                continue
            outside.add(name)
            on_linux = name in system_packages.LIBRARIES or name in WAYLAND or _GLIBC.fullmatch(name)
            if not (on_linux if target is LINUX else _WINDOWS.fullmatch(name.lower())):
                faults.append(f"{path} needs {name}")
    if faults:
        sys.exit("\n".join([*faults, f"These would not load. See {__file__}."]))
    print(f"{len(files)} programs and libraries have what they link to", flush=True)
    return outside


def _mac_faults(path: Path, binary: Any) -> Iterator[str]:
    if binary.header.cpu_type != lief.MachO.Header.CPU_TYPE.ARM64:
        yield "is not for Apple silicon"
    if not binary.has_code_signature:
        yield "has no signature, which Apple silicon demands"
    if list(binary.build_version.minos[:2]) > [int(part) for part in OLDEST_MACOS.split(".")]:
        yield f"needs macOS {binary.build_version.minos}"
    for library in binary.libraries:
        own_name = library.command == lief.MachO.LoadCommand.TYPE.ID_DYLIB
        if own_name or library.name.startswith(("/usr/lib/", "/System/Library/")):
            continue
        places = [library.name.replace("@rpath", rpath.path) for rpath in binary.rpaths] or [library.name]
        resolved = [re.sub("^@(loader|executable)_path", lambda _: str(path.parent), p) for p in places if p[0] == "@"]
        if not any(map(os.path.exists, resolved)):
            yield f"needs {library.name}"
