"""Every model that can be chosen, with what the disk holds of it."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from tokenglass.convert.architecture import describe
from tokenglass.convert.options import Options
from tokenglass.errors import TokenglassError, explain
from tokenglass.files import read_json_object
from tokenglass.folders import data_folder
from tokenglass.library import added, catalogue, store
from tokenglass.library.appraisal import Appraisal
from tokenglass.library.confinement import check_links
from tokenglass.library.folder import PRECISIONS, read_manifest
from tokenglass.library.found import Found
from tokenglass.library.room import free_disk
from tokenglass.library.source import FOLDER_KEY, Source, resolve


@dataclass(frozen=True)
class Copy:
    """A model that is ready to load. `precision` asks for it, and `holds` is what its weights are in.

    Only a copy whose `owner` is "tokenglass" may be deleted.
    """

    precision: str
    holds: str
    folder: Path
    size: int
    owner: Literal["tokenglass", "bundled", "user"]


@dataclass
class Listing:
    """A model and its copies on this computer.

    `name` is what `--model` takes. Without a `source` the model cannot be opened, and `problem` says why.
    `outdated` copies are never loaded: their folder has changed since, or a bundled copy has taken their place.
    `unfinished` counts a stopped download's bytes. `added` holds the paths by which the user added it.
    `program` names the other program whose folder holds it, and `appraisal` is what its own files say of it.
    """

    name: str
    title: str
    source: Source | None
    copies: list[Copy] = field(default_factory=list)
    outdated: list[Copy] = field(default_factory=list)
    unfinished: int = 0
    added: list[Path] = field(default_factory=list)
    problem: str = ""
    vocabulary: int = 0
    """Its size in tokens, or 0 if nothing at hand tells."""
    program: str = ""
    appraisal: Appraisal | None = None

    @property
    def entry(self) -> catalogue.Entry | None:
        return self.source.entry if self.source else None

    @property
    def in_place(self) -> bool:
        """Whether this is a folder that opens as it is, with no conversion."""
        return any(copy.owner == "user" for copy in self.copies)

    @property
    def disk(self) -> int:
        """The bytes that removing it would free."""
        return self.unfinished + sum(copy.size for copy in self.deletable())

    @property
    def distinct(self) -> list[Copy]:
        """An export gives the nearest that it has, so one graph can answer to several precisions."""
        kept: dict[tuple[Path, str], Copy] = {}
        for copy in sorted(self.copies, key=lambda copy: copy.precision != copy.holds):
            kept.setdefault((copy.folder, copy.holds), copy)
        return [copy for copy in self.copies if copy in kept.values()]

    def deletable(self, precision: str | None = None) -> list[Copy]:
        """What Tokenglass made for this precision, or for any."""
        asked = self.copy(precision) if precision else None
        return [
            copy
            for copy in self.distinct + self.outdated
            if copy.owner == "tokenglass"
            and (precision in (None, copy.precision) or (asked and asked.folder == copy.folder))
        ]

    def copy(self, precision: str) -> Copy | None:
        return next((copy for copy in self.copies if copy.precision == precision), None)


@dataclass(frozen=True)
class DiskUse:
    """The bytes that models take in the data `folder`, and those that its disk has left."""

    folder: Path
    used: int
    free: int


def listings(also: Iterable[str] = ()) -> list[Listing]:
    """The catalogue, then whatever else is installed, half downloaded, added, or named in `also`."""
    installed, mine = store.installed(), [str(folder) for folder in added.folders()]
    names = [entry.name for entry in catalogue.entries()] + [manifest.name for _, manifest in installed]
    found: dict[str, Listing] = {}
    named: dict[str, Listing] = {}  # A folder that has moved, and left a link behind, answers to two names.
    for name in dict.fromkeys([*names, *mine, *also, *_hub_ids_on_disk()]):
        listing = _listing(name)
        named[name] = found.setdefault(_identity(listing), listing)
    for name in mine:
        named[name].added.append(Path(name))
    for folder, manifest in installed:
        listing = named[manifest.name]
        if not listing.source:  # Ollama names a file by its hash.
            listing.title = manifest.title
        if _is_outdated(folder, listing):
            size = _size_of(folder)
            listing.outdated.append(Copy(manifest.precision, manifest.precision, folder, size, "tokenglass"))
    return list(found.values())


def find(name: str) -> Listing:
    """The listing of any name that `--model` takes, or of an added folder that is gone."""
    known = listings()
    spellings = (name, os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111 - see source.resolve
    if gone := next((listing for listing in known if not listing.source and listing.name in spellings), None):
        return gone
    wanted = _listing(resolve(name).name)
    return next((listing for listing in known if _identity(listing) == _identity(wanted)), wanted)


def listing_of(model: Found) -> Listing:
    """The listing of a model that another program holds, without any copies that Tokenglass has made of it."""
    listing = Listing(str(model.path), model.title, model.source, problem=model.appraisal.problem)
    if model.source and model.source.foreign:
        listing = _listing(listing.name)
        listing.source = listing.source if listing.copies else None
    listing.program, listing.appraisal = model.program, model.appraisal
    return listing


def disk_use() -> DiskUse:
    home = data_folder()
    return DiskUse(home, _size_of(home / "models") + _size_of(home / "unfinished"), free_disk(home))


def _identity(listing: Listing) -> str:
    """A Hub ID may be spelt in any letter case. A folder has one key, but may hold several graphs."""
    return listing.source.key if listing.source and listing.source.repository else listing.name


def _is_outdated(folder: Path, listing: Listing) -> bool:
    """Only a folder with a name of Tokenglass's own making counts, since the user may keep others beside it."""
    if store.is_bundled(folder) or any(copy.folder == folder for copy in listing.copies):
        return False
    key, _, precision = folder.name.rpartition(".")
    ours = key.startswith(FOLDER_KEY) or (listing.source is not None and key == listing.source.key)
    return ours and precision in PRECISIONS


def _listing(name: str) -> Listing:
    try:
        source = resolve(name)
    except (TokenglassError, OSError) as error:
        gone = "It is no longer there. If it has moved, add it again."
        return Listing(name, Path(name).name, None, problem=explain(error) if os.path.lexists(name) else gone)
    listing = Listing(source.name, source.title, source, unfinished=_size_of(data_folder() / "unfinished" / source.key))
    for precision in PRECISIONS:
        try:
            copy = _copy(source, precision)
        except (TokenglassError, OSError) as error:
            listing.problem = explain(error)
            continue
        if copy:
            listing.copies.append(copy)
    listing.vocabulary = source.entry.vocabulary if source.entry else _vocabulary(listing.copies)
    if listing.in_place:
        listing.copies, listing.problem = listing.distinct, ""
        listing.title = _examined(source, listing.copies[0].precision).title
    return listing


def _vocabulary(copies: list[Copy]) -> int:
    for copy in copies:
        with contextlib.suppress(TokenglassError, OSError):
            check_links(copy.folder, ["config.json"])
            config = read_json_object(copy.folder / "config.json")
            return Options(config).whole("vocab_size") if "vocab_size" in config else describe(config).vocabulary
    return 0


def _copy(source: Source, precision: str) -> Copy | None:
    folder = store.location(source, precision)
    if folder == source.folder:
        summary = _examined(source, precision)
        return Copy(precision, summary.precision, folder, summary.bytes, "user")
    if not folder.is_dir():
        return None
    holds = precision
    with contextlib.suppress(TokenglassError):  # A damaged copy is still listed, to be repaired or removed.
        holds = read_manifest(folder).precision
    return Copy(precision, holds, folder, _size_of(folder), "bundled" if store.is_bundled(folder) else "tokenglass")


@lru_cache(maxsize=64)
def _examined(source: Source, precision: str) -> store.Summary:
    """It reads the tokenizer, which takes a moment. A folder's source changes when its files do."""
    return store.examine(source, precision)


def _hub_ids_on_disk() -> list[str]:
    """These have no manifest to name them: stopped downloads, and copies whose manifest is damaged."""
    keys = [folder.name for folder in (data_folder() / "unfinished").glob("*--*") if _size_of(folder)]
    keys += [folder.name.rpartition(".")[0] for folder in (data_folder() / "models").glob("*--*.*")]
    return sorted(key.replace("--", "/") for key in keys)


def _size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # An installation may be moving it.
                size += Path(parent, name).lstat().st_size
    return size
