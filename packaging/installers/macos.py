"""The app bundle and its .dmg. On a Mac they are signed, with TOKENGLASS_IDENTITY or else ad hoc."""

import os
import struct
from pathlib import Path

from installers import binaries, bundle, udif
from installers.targets import HOST, MACOS, OLDEST_MACOS, PYTHON_VERSION
from installers.tools import BUILD, PACKAGING, VERSION, fill, fresh, run

_UNIVERSAL, _ARM64 = 0xCAFEBABE, 0x0100000C


def build() -> None:
    volume = fresh(BUILD / "macos") / "volume"
    app = volume / "Tokenglass.app"
    contents, tree = app / "Contents", app / "Contents/Resources"
    bundle.assemble(MACOS, tree)
    for path in binaries.find(tree):
        _thin(path)
    for framework in tree.rglob("*.framework"):
        _link_framework(framework)
    (contents / "lib").symlink_to("Resources/lib")  # Python looks for this in the folders above the launcher.
    (contents / "MacOS").mkdir()
    python = tree / f"lib/libpython{PYTHON_VERSION}.dylib"
    linking = ("-Wl,-rpath,@executable_path/../Resources/lib", "-Wl,-headerpad,0x1000")
    bundle.compile_launcher(MACOS, contents / "MacOS/tokenglass", python, *linking)
    fill("macos/Info.plist", contents / "Info.plist", MINIMUM=OLDEST_MACOS)
    bundle.icon(1024).save(tree / "tokenglass.icns")
    (volume / "Applications").symlink_to("/Applications")
    run("chmod", "-R", "u=rwX,go=rX", app)
    binaries.check(MACOS, app)

    image = bundle.output(f"Tokenglass-{VERSION}-arm64.dmg")
    if HOST is MACOS:
        _sign(app)
        run(
            "hdiutil", "create", "-volname", "Tokenglass", "-fs", "HFS+", "-format", "UDZO", "-srcfolder", volume, image
        )
    else:
        plain = volume.with_suffix(".iso")
        run("xorrisofs", "-quiet", "-D", "-l", "-r", "-V", "Tokenglass", "-o", plain, volume)
        udif.compress(plain, image)
        plain.unlink()
    bundle.check_size(image)


def _thin(path: Path) -> None:
    """Keep the Apple silicon half of a universal binary, as lipo would. Each half has its own signature."""
    data = path.read_bytes()
    magic, count = struct.unpack_from(">II", data)
    if magic == _UNIVERSAL:
        for processor, _, offset, size, _ in struct.iter_unpack(">5I", data[8 : 8 + 20 * count]):
            if processor == _ARM64:
                path.write_bytes(data[offset : offset + size])


def _link_framework(framework: Path) -> None:
    """A wheel cannot hold links. codesign refuses a framework that lacks these, or has any other file at its top."""
    (framework / "Versions/Current").symlink_to("A")
    for name in (framework.stem, "Resources"):
        (framework / name).symlink_to(f"Versions/Current/{name}")


def _sign(app: Path) -> None:
    """From the inside out. A framework is signed whole, which seals its property list together with its library."""
    identity = os.environ.get("TOKENGLASS_IDENTITY")
    options = ("--sign", identity, "--timestamp", "--options", "runtime") if identity else ("--sign", "-")
    frameworks = sorted(app.rglob("*.framework"))
    libraries = [path for path in binaries.find(app / "Contents/Resources") if set(path.parents).isdisjoint(frameworks)]
    run("codesign", "--force", *options, *libraries, *frameworks)
    run("codesign", "--force", *options, "--entitlements", PACKAGING / "macos/entitlements.plist", app)
    # Each is named, since the app's seal takes whatever is under Resources for data, even with --deep.
    run("codesign", "--verify", "--strict", *libraries, *frameworks, app)


if __name__ == "__main__":
    build()
