"""What a model's name means: a catalogue entry, a Hub repository, a folder, an ONNX file in either, or a GGUF file."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tokenglass.convert.architecture import describe
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library import catalogue, ollama
from tokenglass.library.confinement import cached_snapshot, check_links, folder_title
from tokenglass.library.folder import MANIFEST
from tokenglass.library.gguf import files as gguf_files
from tokenglass.library.onnx import layout
from tokenglass.library.refusals import refuse_by_content, refuse_by_name

FOLDER_KEY = "folder-"
_HUB_ID = re.compile(r"(\w[\w.-]*/(\w[\w.-]*))(?:/((?:\w[\w.-]*/)*\w[\w.-]*\.onnx))?", re.ASCII)


@dataclass(frozen=True)
class Source:
    """Where a model comes from.

    `key` names the model's folders in the data folder. A source has a `folder` or a `repository`.

    `foreign` marks a folder of ONNX graphs, which open where they are. `graph` is the one that the name picked.
    `gguf` is a GGUF file in `folder`, the first if the model is split. Nothing else in that folder is then read.
    """

    name: str
    title: str
    key: str
    folder: Path | None = None
    repository: str | None = None
    entry: catalogue.Entry | None = None
    foreign: bool = False
    graph: str | None = None
    gguf: Path | None = None


def resolve(name: str | None) -> Source:
    """None is the default model. A catalogue name wins over a folder of that name, and a folder over a Hub ID."""
    name = catalogue.default_name() if name is None else name
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    entry = catalogue.find(name)
    is_folder = bool(name) and os.path.isdir(folder)  # noqa: PTH112 - Path.is_dir raises on a name that is too long
    if entry and (entry.name == name.lower() or not is_folder):
        return Source(entry.name, entry.title, entry.name, repository=entry.repository, entry=entry)
    if is_folder:
        return _local(cached_snapshot(folder.resolve()))
    if os.path.isfile(folder):  # noqa: PTH113
        if gguf_files.is_gguf(folder):
            return _gguf(folder.parent.resolve() / folder.name)
        refuse_by_content(folder)
        refuse_by_name([name])
        if folder.suffix != ".onnx":
            raise InputError(f"{name} is a file. Name the model's folder, which holds its weights and tokenizer.json.")
        return _local(folder.parent.resolve(), folder.name)  # In the Hub client's cache, the file itself is a link.
    if folder.suffix.lower() == ".gguf" and (os.path.isdir(folder.parent) or not _HUB_ID.fullmatch(name)):  # noqa: PTH112
        raise InputError(f"There is no file named {name!r}. Give the path of a GGUF file on this computer.")
    if found := _HUB_ID.fullmatch(name):
        return Source(name, found[2], hub_key(name), repository=found[1], graph=found[3])
    names = ", ".join(entry.name for entry in catalogue.entries())
    raise InputError(f"There is no model or folder named {name!r}. Use one of {names}, a Hugging Face ID or a folder.")


def hub_key(name: str) -> str:
    return name.lower().replace("/", "--")


def _local(given: Path, file: str | None = None) -> Source:
    folder = given
    if given.name == "onnx" and not (given / "tokenizer.json").exists() and (given.parent / "tokenizer.json").exists():
        folder = given.parent
    key, title = FOLDER_KEY + _fingerprint(folder), folder_title(folder)
    if (folder / MANIFEST).exists():
        return Source(str(folder), title, key, folder=folder)
    if file:
        graph = (given / file).relative_to(folder).as_posix()
        return Source(str(given / file), title, key, folder=folder, foreign=True, graph=graph)
    names = layout.list_files(folder)
    converts = folder == given and layout.has_safetensors(names)
    foreign = layout.choose(names, "fp32") is not None and not (converts and _convertible(folder))
    if not (foreign or converts) and (first := gguf_files.only_model(folder, names)):
        check_links(folder, [str(part.relative_to(folder)) for part in gguf_files.parts(first)])
        return _gguf(first)
    return Source(str(given), title, key, folder=folder, foreign=foreign)


def _gguf(file: Path) -> Source:
    """Any file of a split model stands for them all."""
    parts = gguf_files.parts(file)
    key = FOLDER_KEY + digest((parts[0], stamps(filter(Path.is_file, parts))))
    return Source(
        str(parts[0]), ollama.title(file) or gguf_files.title(parts[0]), key, folder=file.parent, gguf=parts[0]
    )


def _convertible(folder: Path) -> bool:
    """Where there are both, safetensors win over ONNX graphs, since only our own conversion feeds every panel."""
    try:
        check_links(folder, ["config.json"])
        describe(read_json_object(folder / "config.json"))
    except InputError:
        return False
    return True


def _fingerprint(folder: Path) -> str:
    """Changes when the model's files do, so that a retrained model is converted afresh."""
    files = sorted(p for p in folder.iterdir() if p.suffix in (".json", ".jinja", ".safetensors") and p.is_file())
    return digest((folder, stamps(files)))


def stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """What tells, without reading them, that files were replaced."""
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
