"""A stored model's folder and its manifest. docs/formats.md gives the format."""

import json
import os
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from tokenglass.errors import DamagedModelError, InputError, TokenglassError
from tokenglass.files import read_json_object
from tokenglass.library.confinement import check_links, relative
from tokenglass.progress import Progress, Report
from tokenglass.validation import Fault, convert, mismatch

FORMAT = 1
MANIFEST = "tokenglass.json"
GRAPH = "model.onnx"
TEXT_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)
PRECISIONS = {"int8": "8-bit", "int4": "4-bit", "fp32": "fp32"}
"""What the converter offers."""
PRECISION_NAMES = PRECISIONS | {"fp16": "fp16"}
"""What a model can be, if someone else exported it."""


@dataclass(frozen=True)
class Manifest:
    """What tokenglass.json says of a model's folder. `files` gives each file's size and CRC-32.

    In a downloaded ONNX export, `foreign` is the graph or its genai_config.json, and `serves` lists the precisions
    for which its repository has no better file.
    """

    name: str
    title: str
    precision: str
    context: int
    files: dict[str, list[int]]
    foreign: str = ""
    serves: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.files.values())


_Number = Annotated[int | float | bool, Meta(description="a number")]
_Whole = Annotated[int | float | bool | str, Meta(description="a whole number")]


class _Label(Struct):
    """What every version of the manifest has."""

    format: _Number


class _Stored(Struct):
    """A manifest as it is written. The types are loose, since a value that was edited by hand is coerced."""

    name: Any
    title: Any
    precision: Any
    context: _Whole
    files: dict[str, Annotated[tuple[_Whole, _Whole], Meta(description="a size and a checksum")]]
    export: Any = None
    serves: Annotated[list[Any] | dict[str, Any] | str, Meta(description="a list")] = []


def seal(
    folder: Path,
    name: str,
    title: str,
    precision: str,
    context: int,
    report: Report,
    *,
    foreign: str = "",
    serves: tuple[str, ...] = (),
) -> None:
    """Record the folder's files in a manifest, and flush them all, so that a power cut cannot leave half a model."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): _measure(path, report) for path in paths}
    data = {"format": FORMAT, **asdict(Manifest(name, title, precision, context, files, foreign, serves))}
    data["export"] = data.pop("foreign")
    (folder / MANIFEST).write_text(json.dumps(data, indent=1), encoding="utf-8")
    for path in (*paths, folder / MANIFEST):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def read_manifest(folder: Path) -> Manifest:
    try:
        data = read_json_object(folder / MANIFEST)
        if convert(data, _Label).format > FORMAT:
            raise TokenglassError(f"{folder} was converted by a newer Tokenglass. Upgrade to open it.")
        stored = convert(data, _Stored)
        return Manifest(
            name=str(stored.name),
            title=str(stored.title),
            precision=str(stored.precision),
            context=_whole(stored.context, "context"),
            files={
                relative(name, MANIFEST): [_whole(number, "files", name) for number in numbers]
                for name, numbers in stored.files.items()
            },
            foreign=relative(stored.export, MANIFEST) if stored.export else "",
            serves=tuple(map(str, stored.serves)),
        )
    except InputError as error:
        cause = f" ({str(error).removesuffix('.')})" if isinstance(error, Fault) else ""
        raise _damaged(folder, f"{MANIFEST} cannot be read{cause}") from error


def _whole(value: float | str, *path: str) -> int:
    try:
        return int(value)
    except (ValueError, OverflowError):
        raise mismatch(value, "a whole number", *path) from None


def verify(folder: Path, report: Report) -> Manifest:
    """Check every byte: damaged weights would load without complaint, and give wrong numbers."""
    check_links(folder, [MANIFEST, GRAPH, f"{GRAPH}.data", *TEXT_FILES])
    manifest = read_manifest(folder)
    check_links(folder, manifest.files)
    for name, (size, crc) in manifest.files.items():
        path = folder / name
        if not path.is_file():
            raise _damaged(folder, f"{name} is missing")
        if path.stat().st_size != size:
            raise _damaged(folder, f"{name} has {path.stat().st_size:,} bytes instead of {size:,}")
        if _measure(path, report) != [size, crc]:
            raise _damaged(folder, f"{name} has changed since it was written")
    return manifest


def _measure(path: Path, report: Report) -> list[int]:
    size = crc = 0
    with path.open("rb") as file:
        while block := file.read(2**22):
            report(Progress("load"))
            size, crc = size + len(block), zlib.crc32(block, crc)
    return [size, crc]


def _damaged(folder: Path, cause: str) -> DamagedModelError:
    return DamagedModelError(f"The model in {folder} is damaged: {cause}.")
