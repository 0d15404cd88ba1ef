"""Finds the GGUF files of one model, from any one of them or from their folder, and names that model."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenglass.errors import InputError, TokenglassError
from tokenglass.library.gguf.header import MAGIC, Header, StoredTensor, damaged, read_header, shown, skim
from tokenglass.library.gguf.metadata import Metadata

_PART = re.compile(r"(.+)-([0-9]{5})-of-([0-9]{5})(\.gguf)", re.IGNORECASE)
_SAYS_NOTHING = re.compile(r"(ggml-)?model([-_.].*)?", re.IGNORECASE)
_LONGEST_TITLE = 80
_LISTED = 8
_ACCESSORIES = {
    "adapter": "is a LoRA adapter: changes to another model, not a model by itself. Merge it into that model with "
    "llama.cpp's llama-export-lora, and open the result.",
    "mmproj": "is a projector (mmproj), which only turns pictures or sound into a model's input. Open the model's own "
    "GGUF file, which is published beside it.",
    "imatrix": "is an importance matrix, which guides llama.cpp's quantiser and holds no model. Open the model's own "
    "GGUF file, which is published beside it.",
}


def is_gguf(path: Path) -> bool:
    """Whether this is a file that begins as a GGUF file does, or is named as one. Ollama's have no suffix."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises in a folder that cannot be read
        return False
    if path.suffix.lower() == ".gguf":
        return True
    try:
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def parts(path: Path) -> list[Path]:
    """The files that `path` is one of, in order, by its name. Some may be missing."""
    found = _PART.fullmatch(path.name)
    if not found or not 1 <= int(found[2]) <= int(found[3]):
        return [path]
    return [path.with_name(f"{found[1]}-{n + 1:05}-of-{found[3]}{found[4]}") for n in range(int(found[3]))]


def only_model(folder: Path, names: Iterable[str]) -> Path | None:
    """The first file of the one GGUF model among a folder's `names`. Its subfolders count if it has none itself."""
    paths = [folder / name for name in names]
    files = [path for path in paths if path.parent == folder and is_gguf(path)]
    files = files or [path for path in paths if path.suffix.lower() == ".gguf" and is_gguf(path)]
    found = sorted({parts(path)[0] for path in files})
    models = [path for path in found if not _accessory(_skimmed(path))] or found[:1]
    if len(models) > 1:
        listed = ", ".join(str(path.relative_to(folder)) for path in models[:_LISTED]) + "…" * (len(models) > _LISTED)
        raise InputError(f"{folder} holds {len(models)} GGUF models ({listed}). Name the file that you want.")
    return models[0] if models else None


def title(first: Path) -> str:
    """A file's name usually tells more than its metadata does, such as how it was quantised."""
    split = _PART.fullmatch(first.name)
    named = first.suffix.lower() == ".gguf"
    stem = split[1] if split else first.stem if named else first.name
    if named and not _SAYS_NOTHING.fullmatch(stem):
        return stem
    name = _skimmed(first).get("general.name")
    words = "".join(c if c.isprintable() else " " for c in name[:_LONGEST_TITLE]) if isinstance(name, str) else ""
    return " ".join(words.split()) or stem


def read_model(first: Path) -> Header:
    """The first file's metadata, with the tensors of all the files."""
    files = parts(first)
    for file in files:
        if not file.is_file():
            advice = f", one of the {len(files)} files of a split model. Put them all in one folder" * (len(files) > 1)
            raise InputError(f"{file.parent} has no {file.name}{advice}.")
    header = read_header(first)
    if cause := _accessory(header.metadata):
        raise InputError(f"{first} {cause}")
    split = Metadata(first, header.metadata, "split.")
    count = split.whole("count", 1, least=0) or 1
    if count != len(files):
        raise InputError(
            f"{first} says that its model is in {count} file{'s' * (count > 1)}, and its name does not. Give the files "
            f"the names that they were published with, such as NAME-00001-of-{count:05}.gguf."
        )
    tensors: dict[str, StoredTensor] = {}
    for index, file in enumerate(files):
        part = read_header(file) if index else header
        if Metadata(file, part.metadata, "split.").whole("no", 0, least=0) != index:
            raise damaged(file, f"it is not part {index + 1} of its model, as its name says")
        if twice := tensors.keys() & part.tensors.keys():
            raise damaged(file, f"another part has tensor {shown(min(twice))} too")
        tensors |= part.tensors
    if count > 1 and (total := split.whole("tensors.count")) != len(tensors):
        raise damaged(first, f"its parts have {len(tensors):,} tensors instead of {total:,}")
    return Header(header.metadata, tensors)


def _accessory(metadata: dict[str, Any]) -> str | None:
    """What to say of a file that goes with a model, and is none."""
    is_projector = str(metadata.get("general.architecture")) == "clip"  # Older ones have no general.type.
    return _ACCESSORIES.get("mmproj" if is_projector else str(metadata.get("general.type")))


def _skimmed(path: Path) -> dict[str, Any]:
    try:
        return skim(path)
    except TokenglassError:  # Opening the model says what is wrong with it.
        return {}
