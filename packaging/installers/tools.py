"""The build's folders, and the pinned programs that it installs there."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from installers.targets import HOST, OLDEST_MACOS, WINDOWS

PACKAGING = Path(__file__).resolve().parent.parent
ROOT = PACKAGING.parent
BUILD, DIST = ROOT / "build", ROOT / "dist"
PYTHON = BUILD / "tools" / ("python.exe" if HOST is WINDOWS else "bin/python")
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "app/tokenglass/__init__.py").read_text(encoding="utf-8"))[0]

_CONDA_PACKAGES = BUILD / "conda"
_ENVIRONMENT = {
    "CONDA_PKGS_DIRS": str(_CONDA_PACKAGES),
    "CONDA_OVERRIDE_OSX": OLDEST_MACOS,
    "MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS,
    "ZIG_GLOBAL_CACHE_DIR": str(BUILD / "zig"),
}


def run(*words: str | Path, folder: Path = ROOT, capture: bool = False, **variables: str) -> str:
    """A command that fails has said why, and ends the build."""
    environment = os.environ | _ENVIRONMENT | variables
    try:
        done = subprocess.run(words, cwd=folder, env=environment, stdout=subprocess.PIPE if capture else None)
    except FileNotFoundError:
        sys.exit(f"The build needs {words[0]}, which is not installed. See docs/packaging.md.")
    output = done.stdout.decode() if capture else ""
    if done.returncode:
        sys.exit(f"{output}This failed: {' '.join(map(str, words))}")
    return output


def pins(name: str) -> list[str]:
    lines = (PACKAGING / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def install() -> None:
    """The tools, and what the app needs to convert its model."""
    conda_environment("tools", [pin for pin in pins(f"pins/conda-{HOST.name}.txt") if pin.startswith("python==")])
    [uv] = (pin for pin in pins("pins/tools.txt") if pin.startswith("uv=="))
    run(PYTHON, "-m", "pip", "install", "-q", "--root-user-action=ignore", uv)
    install_wheels("-c", PACKAGING / "versions.txt", "-r", PACKAGING / "pins/tools.txt")


def install_wheels(*options: str | Path) -> None:
    """The app's dependencies."""
    run(PYTHON, "-m", "uv", "pip", "install", "-q", "--python", PYTHON, "--no-build", "-r", "pyproject.toml", *options)


def conda_environment(name: str, packages: list[str]) -> Path:
    folder = BUILD / name
    stamp = folder / "packages.txt"
    if not (stamp.exists() and stamp.read_text().split() == packages):
        _micromamba(fresh(folder, make=False), *packages)
        stamp.write_text("\n".join(packages))
    return folder


def conda_packages(platform: str, packages: list[str]) -> dict[str, Path]:
    """The folder of each package, as published. Installing them would write this computer's paths into binaries."""
    scratch = fresh(BUILD / "unused", make=False)
    plan = json.loads(_micromamba(scratch, "--download-only", "--no-deps", "--platform", platform, *packages))
    found = {}
    for package in plan["actions"]["LINK"]:
        if f"{package['name']}=={package['version']}" in packages:
            # Versions of micromamba keep them at different depths.
            name = f"{package['name']}-{package['version']}-{package['build']}"
            places = (folder for depth in range(6) for folder in _CONDA_PACKAGES.glob(f"{'*/' * depth}{name}"))
            found[package["name"]] = next(places)
    return found


def _micromamba(folder: Path, *words: str) -> str:
    options = ("--yes", "--json", "--override-channels", "--channel", "conda-forge")
    return run("micromamba", "create", *options, "--prefix", folder, *words, capture=True)


def fresh(folder: Path, *, make: bool = True) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    (folder if make else folder.parent).mkdir(parents=True, exist_ok=True)
    return folder


def fill(template: str, target: Path, **values: object) -> Path:
    """Copy a file of packaging/, with a value for each @NAME@."""
    values = {"VERSION": VERSION, **values}
    text = (PACKAGING / template).read_text(encoding="utf-8")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(re.sub("@([A-Z]+)@", lambda name: str(values[name[1]]), text), encoding="utf-8", newline="\n")
    return target
