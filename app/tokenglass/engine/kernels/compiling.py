"""Compiles the C in native/ with zig, for this computer or another.

    python compiling.py [TARGET FOLDER]    with no arguments, for this computer and in place

The build hook and the installers run it before Tokenglass is installed, so it imports only the standard library.
"""

import contextlib
import hashlib
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

FOLDER = Path(__file__).parent
SOURCES = FOLDER / "native"
LIBRARY_SOURCES = ("library.c", "operators.c", "processor.c", "trial.c")

FLAGS = (
    *("-std=c23", "-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno"),
    "-ffp-contract=off",  # Otherwise each instruction set would round in its own way.
    *("-Wall", "-Wextra", "-Werror"),
    "-Wno-psabi",  # It is about passing wide vectors between libraries, which never happens here.
)
# For each kind of processor: its instruction sets, with zig's names for what they need.
INSTRUCTION_SETS = {
    "x86_64": {
        "avx2": "x86_64+avx2+fma+f16c",
        "avx512bw": "x86_64+avx2+fma+f16c+avx512f+avx512bw+avx512dq+avx512vl",
        "avx512": "x86_64+avx2+fma+f16c+avx512f+avx512bw+avx512dq+avx512vl+avx512vnni",
    },
    "aarch64": {"neon": "generic+dotprod"},
}


class CompileError(Exception):
    """The library could not be built."""


def host_target() -> str:
    """zig's name for the platform of this Python, which may be emulated on another processor."""
    platform = sysconfig.get_platform() if sys.platform == "win32" else os.uname().machine
    machine = platform.removeprefix("win-")
    machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    return f"{machine}-" + {"win32": "windows-gnu", "darwin": "macos.13.0"}.get(sys.platform, "linux-gnu.2.28")


def library_name(target: str) -> str:
    """It has a digest of the sources, so that a library that was built from others is never loaded."""
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(SOURCES.glob("*.[ch]"), key=str)))
    machine, system = target.split("-")[:2]
    suffix = {"windows": "dll", "macos": "dylib"}.get(system.partition(".")[0], "so")
    return f"operators-{machine}-{digest.hexdigest()[:12]}.{suffix}"


def build_library(folder: Path, target: str) -> Path:
    """The library for zig's `target`, in `folder`, where it replaces older ones."""
    library = folder / library_name(target)
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=folder, prefix=".build-") as work:
            objects = compile_kernels(Path(work), target)
            built = Path(work) / library.name
            zig_cc(target, "-shared", "-s", *LIBRARY_SOURCES, *objects, "-o", built)
            built.replace(library)
    for older in set(folder.glob("operators-*")) - {library}:
        with contextlib.suppress(OSError):  # Windows keeps one that is in use.
            older.unlink()
    return library


def compile_kernels(folder: Path, target: str, options: Sequence[str] = ()) -> list[Path]:
    """An object file in `folder` for each of the target's instruction sets."""
    machine = target.partition("-")[0]
    if machine not in INSTRUCTION_SETS:
        raise CompileError(f"There are no kernels for {machine} processors.")
    objects = []
    for name, features in INSTRUCTION_SETS[machine].items():
        objects.append(folder / f"{name}.o")
        choice = (f"-mcpu={features}", f"-DTARGET_{name.upper()}", f"-DKERNELS={name}_kernels")
        zig_cc(target, *choice, *options, "-c", "kernels.c", "-o", objects[-1])
    return objects


def zig_cc(target: str, *words: str | Path) -> None:
    """Sources are named from native/."""
    command = [sys.executable, "-m", "ziglang", "cc", "-target", target, *FLAGS, *words]
    done = subprocess.run(command, cwd=SOURCES, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise CompileError(done.stderr.decode(errors="replace").strip() or f"zig ended with status {done.returncode}.")


if __name__ == "__main__":
    target, folder = sys.argv[1:] or (host_target(), str(FOLDER))
    try:
        print(build_library(Path(folder).absolute(), target))
    except CompileError as error:
        sys.exit(str(error))
