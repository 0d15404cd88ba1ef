"""What a model's name means: a catalogue entry, a Hub repository or a folder."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from tokenglass.errors import InputError
from tokenglass.library import catalogue

FOLDER_KEY = "folder-"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Source:
    """`key` names the model's folders in the data folder. A source has a `folder` or a `repository`."""

    name: str
    title: str
    key: str
    folder: Path | None = None
    repository: str | None = None
    entry: catalogue.Entry | None = None


def resolve(name: str | None) -> Source:
    """None is the default model. A catalogue name wins over a folder of that name, and a folder over a Hub ID."""
    name = catalogue.default_name() if name is None else name
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    entry = catalogue.find(name)
    is_folder = bool(name) and os.path.isdir(folder)  # noqa: PTH112 - Path.is_dir raises on a name that is too long
    if entry and (entry.name == name.lower() or not is_folder):
        return Source(entry.name, entry.title, entry.name, repository=entry.repository, entry=entry)
    if is_folder:
        folder = folder.resolve()
        return Source(str(folder), folder.name, FOLDER_KEY + _fingerprint(folder), folder=folder)
    if os.path.isfile(folder):  # noqa: PTH113
        raise InputError(f"{name} is a file. Name the model's folder, which holds config.json and its safetensors.")
    if _HUB_ID.fullmatch(name):
        return Source(name, name.partition("/")[2], name.lower().replace("/", "--"), repository=name)
    names = ", ".join(entry.name for entry in catalogue.entries())
    raise InputError(f"There is no model or folder named {name!r}. Use one of {names}, a Hub ID or a folder.")


def _fingerprint(folder: Path) -> str:
    """Changes when the model's files do, so that a retrained model is converted afresh."""
    files = sorted(p for p in folder.iterdir() if p.suffix in (".json", ".jinja", ".safetensors") and p.is_file())
    facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(ascii((folder, facts)).encode()).hexdigest()[:16]
