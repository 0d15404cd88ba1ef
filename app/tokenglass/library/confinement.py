"""Keeps the paths that a model's files name inside the model's folder, and knows the Hub client's cache."""

import os
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from tokenglass.errors import InputError
from tokenglass.files import read_unicode


def relative(name: object, named_by: str) -> str:
    """`name` with forward slashes, if it is a path that stays below its folder on every system."""
    if isinstance(name, str) and len(name) < 256 and name.isprintable() and ":" not in name:
        path = PureWindowsPath(name)
        if path.parts and not path.anchor and ".." not in path.parts:
            return path.as_posix()
    raise InputError(f"{named_by} names {name!r}, which is not a file inside the model's folder. Use another export.")


def check_links(folder: Path, names: Iterable[str]) -> None:
    """Refuse a link that leads out of `folder`. The Hub client's links into its own cache are allowed."""
    allowed = [folder.resolve()]
    if repository := _cached_repository(allowed[0]):
        allowed += [repository / "blobs", repository.parent / "blobs"]
    for name in names:
        real = Path(os.path.realpath(folder / name))  # Path.resolve raises on a loop of links.
        if not any(real.is_relative_to(parent) for parent in allowed):
            raise InputError(
                f"{folder / name} is a link that leads out of the model's folder. Put the file itself in its place."
            )


def folder_title(folder: Path) -> str:
    """A snapshot in the Hub client's cache is named by a hash, so it takes its repository's name."""
    repository = _cached_repository(folder)
    return repository.name.rpartition("--")[2] if repository else folder.name


def cached_snapshot(folder: Path) -> Path:
    """The snapshot that a `models--owner--name` folder of the Hub client's cache stands for. Any other is itself."""
    repository = folder.parent if folder.name == "snapshots" else folder
    if not repository.name.startswith("models--") or not (repository / "snapshots").is_dir():
        return folder
    found = {path.name: path for path in sorted((repository / "snapshots").iterdir()) if path.is_dir()}
    main = repository / "refs" / "main"
    if main.is_file() and (commit := read_unicode(main).strip()) in found:
        return found[commit]
    if len(found) > 1:
        raise InputError(
            f"{repository} holds {len(found)} revisions of the model, and none is marked as main. "
            f"Name the folder of one, such as {next(iter(found.values()))}."
        )
    if not found:
        raise InputError(f"{repository} holds no snapshot: its download never finished. Give its Hugging Face ID.")
    return found.popitem()[1]


def _cached_repository(folder: Path) -> Path | None:
    snapshots = (p for p in folder.parents if p.name == "snapshots" and p.parent.name.startswith("models--"))
    return next((found.parent for found in snapshots), None)
