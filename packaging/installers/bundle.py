"""The folder that every installer carries: Python, the libraries, the app and its models."""

import hashlib
import io
import shutil
import sys
from pathlib import Path
from typing import Any

import resvg_py  # type: ignore[import-not-found]
from PIL import Image

from installers import notices, trimming
from installers.targets import PYTHON_VERSION, WINDOWS, Target
from installers.tools import BUILD, DIST, PACKAGING, PYTHON, ROOT, conda_packages, fresh, install_wheels, pins, run

MODEL, PRECISION = "granite4-350m", "int8"
EMBEDDING_MODEL = "all-minilm-l6-v2"
ICON = ROOT / "resources/icons/app.svg"
MOST_MIB = 520
# Converting a model and fitting its lens take minutes, so they are done again only when one of these files changes.
_MODEL_SOURCES = """
    app/tokenglass/convert/*.py app/tokenglass/insight/lens*.py app/tokenglass/library/folder.py models/*.*
    packaging/versions.txt
"""


def assemble(target: Target, tree: Path) -> dict[str, Path]:
    """Everything but the launcher. Returns the folders of the conda packages that went in."""
    print(f"Putting Tokenglass together for {target.name}", flush=True)
    packages = conda_packages(target.conda, pins(f"pins/conda-{target.name}.txt"))
    _add_python(target, tree, packages)
    site = site_packages(target, tree)
    _add_wheels(target, site)
    trimming.trim(tree / target.library)
    bundled = site / "tokenglass/_bundled"
    shutil.copytree(
        ROOT / "app/tokenglass", bundled.parent, ignore=shutil.ignore_patterns("__pycache__", "operators-*")
    )
    compile_operators(target, bundled.parent / "engine/kernels")
    for name in ("resources", "models"):
        shutil.copytree(ROOT / name, bundled / name)
    for model in _models():
        shutil.copytree(model, bundled / "models" / model.name)
    text = notices.gather(target, site, packages)
    for folder in (tree, bundled):
        (folder / "NOTICES.txt").write_text(text, encoding="utf-8")
    # The app may not write bytecode where it is installed. Installers change times, so these files ignore them.
    run(PYTHON, "-m", "compileall", "-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", tree, tree)
    return packages


def site_packages(target: Target, tree: Path) -> Path:
    return tree / target.library / "site-packages"


def compile_launcher(target: Target, output: Path, *options: str | Path) -> None:
    source = PACKAGING / "launcher.c"
    run(PYTHON, "-m", "ziglang", "cc", "-target", target.zig, "-Os", "-s", "-Wall", source, *options, "-o", output)


def compile_operators(target: Target, folder: Path) -> None:
    run(PYTHON, ROOT / "app/tokenglass/engine/kernels/compiling.py", target.zig, folder)


def icon(size: int) -> Any:
    return Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(svg_path=str(ICON), width=size, height=size))))


def kibibytes(tree: Path) -> int:
    """The room that a folder takes, in blocks of 4 KiB."""
    return sum(4 * -(-path.lstat().st_size // 4096) for path in tree.rglob("*"))


def output(name: str) -> Path:
    DIST.mkdir(exist_ok=True)
    (DIST / name).unlink(missing_ok=True)
    return DIST / name


def check_size(installer: Path) -> None:
    size = installer.stat().st_size / 2**20
    print(f"{installer}: {size:.0f} MiB", flush=True)
    if size > MOST_MIB:
        sys.exit(f"That is more than the {MOST_MIB} MiB that an installer may take.")


def _add_python(target: Target, tree: Path, packages: dict[str, Path]) -> None:
    unwanted = shutil.ignore_patterns("__pycache__", "site-packages")
    shutil.copytree(packages["python"] / target.library, tree / target.library, ignore=unwanted)
    if target is WINDOWS:
        shutil.copytree(packages["python"] / "DLLs", tree / "DLLs")
    patterns = ("*.dll", "Library/bin/*.dll") if target is WINDOWS else ("lib/*.so.*", "lib/*.dylib")
    for file in (file for folder in packages.values() for pattern in patterns for file in folder.glob(pattern)):
        shutil.copy(file, tree if target is WINDOWS else tree / "lib", follow_symlinks=False)


def _add_wheels(target: Target, site: Path) -> None:
    own = f"pins/wheels-{target.name}.txt"
    lines = pins("versions.txt") + (pins(own) if (PACKAGING / own).exists() else [])
    versions = dict(line.split("==", 1) for line in lines)
    constraints = BUILD / f"constraints-{target.name}.txt"
    constraints.write_text("".join(f"{name}=={version}\n" for name, version in versions.items()))
    platform = ("--python-platform", target.wheels, "--python-version", PYTHON_VERSION)
    # Copies, since a link would let trimming and signing change uv's cache.
    install_wheels("-c", constraints, *platform, "--target", site, "--link-mode=copy")


def _models() -> list[Path]:
    """The folders of the chat model, with its lens, and of the embedding model. This tree's code makes them, once."""
    sources = sorted(file for pattern in _MODEL_SOURCES.split() for file in ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
    home = BUILD / "model" / digest[:16]
    if not home.exists():
        fresh(home.parent)
    pull = ("models", "pull", MODEL, "--precision", PRECISION)
    fit = ("inspect", "layers", "The lens", "--lens", "calibrated", "--model", MODEL, "--precision", PRECISION)
    embed = "from tokenglass.library.embedding_model import install; install(lambda progress: None)"
    for words in (("-m", "tokenglass", *pull), ("-m", "tokenglass", *fit, "--device", "cpu"), ("-c", embed)):
        run(PYTHON, *words, capture=True, PYTHONPATH=str(ROOT / "app"), TOKENGLASS_HOME=str(home))
    chat = home / f"models/{MODEL}.{PRECISION}"
    if not (chat / "lens.safetensors").is_file():
        sys.exit(f"The model's lens was not saved in {chat}.")
    return [chat, home / "models" / EMBEDDING_MODEL]
