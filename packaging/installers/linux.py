"""The .deb and the portable archive."""

import shutil
import tarfile
import time
from pathlib import Path

import system_packages

from installers import binaries, bundle
from installers.targets import LINUX, PYTHON_VERSION
from installers.tools import BUILD, VERSION, fill, fresh, run


def build() -> None:
    root = fresh(BUILD / "linux")
    tree = root / "opt/tokenglass"
    bundle.assemble(LINUX, tree)
    for library in (tree / "lib").glob("libxcb-*"):  # To where Qt looks.
        library.rename(bundle.site_packages(LINUX, tree) / "PySide6/Qt/lib" / library.name)
    python = tree / f"lib/libpython{PYTHON_VERSION}.so.1.0"
    run("strip", "--strip-debug", python, *(tree / LINUX.library).glob("lib-dynload/*.so"))
    bundle.compile_launcher(LINUX, tree / "tokenglass", python, "-Wl,-rpath,$ORIGIN/lib")
    _deb(root, binaries.check(LINUX, tree))
    _portable(tree)


def _deb(root: Path, libraries: set[str]) -> None:
    share = root / "usr/share"
    fill("linux/tokenglass.desktop", share / "applications/tokenglass.desktop")
    fill("linux/metainfo.xml", share / "metainfo/app.tokenglass.Tokenglass.metainfo.xml", DATE=time.strftime("%F"))
    for folder in ("icons/hicolor/scalable/apps", "icons/hicolor/128x128/apps", "doc/tokenglass", "../bin"):
        (share / folder).mkdir(parents=True)
    shutil.copy(bundle.ICON, share / "icons/hicolor/scalable/apps/tokenglass.svg")
    bundle.icon(128).save(share / "icons/hicolor/128x128/apps/tokenglass.png")
    shutil.copy(root / "opt/tokenglass/NOTICES.txt", share / "doc/tokenglass/copyright")
    (root / "usr/bin/tokenglass").symlink_to("/opt/tokenglass/tokenglass")

    packages = {name: apt for name, (apt, _) in system_packages.LIBRARIES.items()} | binaries.WAYLAND
    depends = ", ".join(sorted({packages[name] for name in libraries & packages.keys()}))
    size = bundle.kibibytes(root)
    fill("linux/control", root / "DEBIAN/control", KIB=size, LIBRARIES=depends)
    fill("linux/preinst", root / "DEBIAN/preinst", KIB=size).chmod(0o755)
    run("chmod", "-R", "u=rwX,go=rX", root)
    deb = bundle.output(f"tokenglass_{VERSION}_amd64.deb")
    run("dpkg-deb", "--root-owner-group", "-Zzstd", "-z6", "--build", root, deb)
    bundle.check_size(deb)


def _portable(tree: Path) -> None:
    def unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    archive = bundle.output(f"Tokenglass-{VERSION}-linux-x86_64.tar.gz")
    with tarfile.open(archive, "w:gz", compresslevel=4) as tar:
        tar.add(tree, "Tokenglass", filter=unowned)
    bundle.check_size(archive)


if __name__ == "__main__":
    build()
