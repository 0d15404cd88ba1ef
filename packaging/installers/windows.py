"""Setup.exe. With TOKENGLASS_SIGN set, that command is given each of our programs to sign."""

import os
import re
import shlex
from pathlib import Path, PureWindowsPath

from installers import binaries, bundle
from installers.targets import HOST, PYTHON_VERSION, WINDOWS
from installers.tools import BUILD, PACKAGING, VERSION, conda_environment, fill, fresh, pins, run

_PYTHON = f"python{PYTHON_VERSION.replace('.', '')}"
_NUMBERS = [*re.findall(r"\d+", VERSION)[:3], "0"]


def build() -> None:
    folder = fresh(BUILD / "windows")
    tree, sign = folder / "tree", os.environ.get("TOKENGLASS_SIGN")
    packages = bundle.assemble(WINDOWS, tree)
    bundle.icon(256).save(folder / "tokenglass.ico", sizes=[(size, size) for size in (16, 24, 32, 48, 64, 256)])
    fill("windows/launcher.manifest", folder / "launcher.manifest")
    resources = fill("windows/launcher.rc", folder / "launcher.rc", NUMBERS=",".join(_NUMBERS))
    python = packages["python"] / f"libs/{_PYTHON}.lib"
    for name, subsystem in (("tokenglass.exe", "console"), ("tokenglassw.exe", "windows")):
        bundle.compile_launcher(WINDOWS, tree / name, resources, python, "-lshell32", f"-Wl,--subsystem,{subsystem}")
        if sign:
            run(*shlex.split(sign), tree / name)
    binaries.check(WINDOWS, tree)

    _list_files(tree, folder)
    setup = bundle.output(f"Tokenglass-{VERSION}-Setup.exe")
    defines = {
        "VERSION": VERSION,
        "NUMBERS": ".".join(_NUMBERS),
        "MIB": bundle.kibibytes(tree) // 1024 + 1,
        "PYTHON_DLL": f"{_PYTHON}.dll",
        "OUTPUT": setup,
    } | ({"SIGN": sign} if sign else {})
    nsis = conda_environment("nsis", pins("pins/conda-nsis.txt"))
    makensis = next(nsis.rglob("makensis.exe")) if HOST is WINDOWS else nsis / "bin/makensis"
    options = ("-V2", "-WX", "-NOCD", *(f"-D{name}={value}" for name, value in defines.items()))
    run(makensis, *options, PACKAGING / "windows/setup.nsi", folder=folder)
    bundle.check_size(setup)


def _list_files(tree: Path, folder: Path) -> None:
    """By name, so that the uninstaller removes nothing else, wherever the app was put."""
    install, uninstall = [], []
    for parent in sorted(path for path in (tree, *tree.rglob("*")) if path.is_dir()):
        place = PureWindowsPath("$INSTDIR", parent.relative_to(tree))
        install.append(f'SetOutPath "{place}"')
        uninstall.append(f'RMDir "{place}"')
        for file in sorted(path for path in parent.iterdir() if path.is_file()):
            install.append(f'File "{file.relative_to(folder)}"')
            uninstall.append(f'Delete "{place / file.name}"')
    (folder / "install.nsh").write_text("\n".join(install), encoding="utf-8")
    (folder / "uninstall.nsh").write_text("\n".join(reversed(uninstall)), encoding="utf-8")


if __name__ == "__main__":
    build()
