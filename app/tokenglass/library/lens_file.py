"""The file that keeps a model's calibrated lens. docs/formats.md gives its place and format."""

import contextlib
import shutil
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from tokenglass.atomic import write_whole
from tokenglass.errors import InputError
from tokenglass.files import opened
from tokenglass.folders import data_folder
from tokenglass.library.folder import TEXT_FILES, Manifest
from tokenglass.library.source import digest

NAME = "lens.safetensors"
Arrays = dict[str, NDArray[Any]]

_FORMAT = 2


def location(folder: Path) -> Path:
    """Where the lens of the model in `folder` is written: beside it, unless that folder is not Tokenglass's own."""
    return folder / NAME if folder.parent == data_folder() / "models" else _kept_apart(folder) / NAME


def read(folder: Path, manifest: Manifest) -> Arrays | None:
    """None if there is no lens, or if it is damaged or was fitted to other weights. No lens outweighs its model."""
    for path in dict.fromkeys((folder / NAME, location(folder))):
        with contextlib.suppress(InputError, KeyError, safetensors.SafetensorError):
            with opened(path, manifest.size) as file:
                arrays = safetensors.numpy.load(file.read())
            if np.array_equal(arrays.pop("checksum"), _checksum(arrays, manifest)):
                return arrays
    return None


def write(folder: Path, manifest: Manifest, arrays: Arrays) -> None:
    """Whole or not at all. It raises `OSError`."""
    path = location(folder)
    if path.parent != folder:  # A model that was removed meanwhile must not get its folder back.
        path.parent.mkdir(parents=True, exist_ok=True)
    for unfinished in path.parent.glob(".tokenglass-*.tmp"):  # What a killed write left.
        with contextlib.suppress(OSError):
            unfinished.unlink()
    write_whole(path, [safetensors.numpy.save(arrays | {"checksum": _checksum(arrays, manifest)})])


def forget(folder: Path) -> None:
    """Delete the lens that the data folder keeps for a folder of the user's."""
    shutil.rmtree(_kept_apart(folder), ignore_errors=True)


def _kept_apart(folder: Path) -> Path:
    return data_folder() / "lenses" / digest(str(folder.resolve()))


def _checksum(arrays: Arrays, manifest: Manifest) -> NDArray[np.uint32]:
    """It covers the checksums of the model's weights too, so one comparison finds both damage and other weights."""
    weights = sorted(measure for file, measure in manifest.files.items() if file not in TEXT_FILES)
    contents = [(name, one.dtype.str, one.shape, zlib.crc32(one.tobytes())) for name, one in sorted(arrays.items())]
    return np.array([zlib.crc32(ascii((_FORMAT, weights, contents)).encode())], np.uint32)
