"""The JSON files of an import: one that is named, or those in a folder or a zip."""

import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO

from tokenglass.errors import InputError
from tokenglass.files import check_size, parse_json, read_json, read_limited, read_stream
from tokenglass.progress import size_text
from tokenglass.storage import export
from tokenglass.storage.histories import streaming

MANIFEST = "tokenglass.json"
THREAD = "thread.json"
MAX_RATIO = 250
"""How many times its own size a large zip may unpack to. Chats shrink about 10 times, and ours at most 230."""
MAX_FILES, MAX_LIST_BYTES = 100_000, 24 * 2**20
"""The files of a folder or a zip, and the size of a zip's list of them."""

_ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06")
_CHATGPT = re.compile(r"conversations(-\d+)?\.json")
_CHATGPT_ACCOUNT = {"user.json", "chat.html"}
_MISTAKEN = {".md": "Markdown", ".html": "a web page", ".db": "a database"}
_MISTAKEN |= dict.fromkeys((".gz", ".tgz", ".tar", ".7z", ".rar"), "an archive other than a zip")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)

Read = Callable[[], Any]
Items = Callable[[], Iterator[tuple[Any, float]]]


@dataclass(frozen=True)
class Source:
    """A JSON file that is yet to be read. `beside` has the other files of its folder, by their names."""

    name: str
    read: Read
    beside: "Mapping[str, Source]" = field(default_factory=dict)
    alone: bool = True
    """False for one of the files of a folder or a zip."""
    items: Items | None = None
    """For a large file: if it is a list, its items with the share of the file before each. Otherwise `ValueError`."""


def printable(name: str, length: int = 120) -> str:
    """A name from a file, made fit for a message, which a terminal may show."""
    return "".join(char if char.isprintable() else " " for char in name[:length]).strip() + "…" * (len(name) > length)


def check_files(count: int, name: str) -> None:
    if count > MAX_FILES:
        raise InputError(f"{name} holds too many files. The limit is {MAX_FILES:,}. Split it.")


@contextlib.contextmanager
def open_sources(given: Path | BinaryIO) -> Iterator[list[Source]]:
    """A zip is known by its first bytes, whatever its name."""
    with contextlib.ExitStack() as stack:
        try:
            sources = _at(given, stack) if isinstance(given, Path) else _in_stream(given, "Standard input", stack)
        except OSError as error:
            raise InputError(f"Cannot read {given}: {error.strerror}.") from error
        except ValueError as error:  # A NUL or a lone surrogate.
            raise InputError(f"Cannot read {str(given)!a}: no file can have that name.") from error
        yield sources


def _at(path: Path, stack: contextlib.ExitStack) -> list[Source]:
    if path.is_dir():
        name, found = path.name or str(path), list(islice(filter(Path.is_file, path.rglob("*")), MAX_FILES + 1))
        check_files(len(found), name)
        return _chosen({PurePosixPath(file.relative_to(path).as_posix()): _file(file) for file in found}, name)
    if path.name == THREAD and path.with_name("messages.jsonl").is_file():
        path = path.with_name("messages.jsonl")
    stream = stack.enter_context(path.open("rb"))
    if not path.is_file():  # A pipe can be read only once.
        return _in_stream(stream, path.name, stack)
    if stream.read(4) in _ZIP_MARKS:
        return _in_zip(stream, path.name, stack)
    if path.suffix.lower() in _MISTAKEN:
        advice = "Import a JSON file, or a zip or a folder of them."
        raise InputError(f"{path.name} is {_MISTAKEN[path.suffix.lower()]}, which cannot be imported. {advice}")
    thread = path.with_name(THREAD)
    beside = {THREAD: _file(thread)} if thread.is_file() else {}
    return [replace(_file(path), beside=beside)]


def _file(path: Path) -> Source:
    read = partial(read_json, path, export.MAX_BYTES, lines=True)
    return Source(path.name, read, items=_items(lambda: path.open("rb"), path.name, path.stat().st_size))


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, archive_name: str) -> Source:
    name = f"{printable(member.filename)} in {archive_name}"
    items = _items(lambda: archive.open(member), name, member.file_size) if _is_plain(member) else None
    return Source(name, partial(_unpack, archive, member, name), items=items)


def _items(opened: Callable[[], IO[bytes]], name: str, size: int) -> Items | None:
    def items() -> Iterator[tuple[Any, float]]:
        try:
            with opened() as stream:
                yield from ((item, passed / size) for item, passed in streaming.list_items(stream, name))
        except _DAMAGE as error:
            raise ValueError from error

    return items if streaming.CHUNK < size <= export.MAX_BYTES else None


def _parse(stream: BinaryIO, name: str) -> Any:
    return parse_json(read_stream(stream, name, export.MAX_BYTES), name, lines=True)


def _in_stream(stream: BinaryIO, name: str, stack: contextlib.ExitStack) -> list[Source]:
    data = read_limited(stream, name, export.MAX_BYTES)
    if data.startswith(_ZIP_MARKS):
        return _in_zip(io.BytesIO(data), name, stack)
    return [Source(name, partial(_parse, io.BytesIO(data), name))]


def _in_zip(stream: BinaryIO, name: str, stack: contextlib.ExitStack) -> list[Source]:
    """Sizes are judged as the zip states them, before any unpacking. `zipfile` gives no more than was stated."""
    size = stream.seek(0, io.SEEK_END)
    try:
        check_files(len(zipfile.ZipFile(_ListOnly(stream, name)).infolist()), name)
        archive = stack.enter_context(zipfile.ZipFile(stream))
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged or unfinished zip. Download or export it again.") from error
    members = {PurePosixPath(one.filename.replace("\\", "/")): one for one in archive.infolist() if not one.is_dir()}
    unpacked = sum(member.file_size for path, member in members.items() if _is_json(path))
    if unpacked > max(export.MAX_BYTES, MAX_RATIO * size):
        raise InputError(
            f"{name} would unpack to {size_text(unpacked)}, which is too large. The limit is "
            f"{size_text(export.MAX_BYTES)}, or {MAX_RATIO} times the size of the zip."
        )
    return _chosen({path: _member(archive, member, name) for path, member in members.items()}, name)


class _ListOnly:
    """A zip whose list of files may be read, if that is not too long. `zipfile` asks for all of it at once."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name, self.seek, self.tell = stream, name, stream.seek, stream.tell

    def read(self, size: int = -1, /) -> bytes:
        check_size(size, f"The list of files in {self._name}", MAX_LIST_BYTES)
        return self._stream.read(size)


def _is_plain(member: zipfile.ZipInfo) -> bool:
    """With no password, and packed in one of the two ways for which `zipfile` bounds what a step unpacks."""
    return not member.flag_bits & 1 and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Any:
    if member.file_size > export.MAX_BYTES:
        size, limit = size_text(member.file_size), size_text(export.MAX_BYTES)
        raise InputError(f"{name} would unpack to {size}, which is too large. The limit is {limit}.")
    if not _is_plain(member):
        raise InputError(f"{name} has a password or an unusual compression. Unpack the zip, and import its folder.")
    try:
        with archive.open(member) as stream:
            data = stream.read(member.file_size + 1)
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged. Download or export the zip again.") from error
    return _parse(io.BytesIO(data), name)


def _is_json(path: PurePosixPath) -> bool:
    return path.suffix.lower() in (".json", ".jsonl") and not path.name.startswith(".")


def _chosen(files: Mapping[PurePosixPath, Source], name: str) -> list[Source]:
    """The files that hold chats. The rest of a ChatGPT export is about the account."""
    folders: dict[PurePosixPath, dict[str, Source]] = {}
    for path, source in files.items():
        folders.setdefault(path.parent, {})[path.name] = source
    exports = {path.parent for path in files if _CHATGPT.fullmatch(path.name)}
    exports = {folder for folder in exports if _CHATGPT_ACCOUNT & folders[folder].keys()}
    sources = [
        replace(files[path], name=printable(str(path)), beside=folders[path.parent], alone=False)
        for path in sorted(files)
        if _is_json(path)
        and path.name not in (MANIFEST, THREAD)
        and (_CHATGPT.fullmatch(path.name) or exports.isdisjoint(path.parents))
    ]
    if not sources:
        inner = " Unpack it, and import the zips inside." * any(path.suffix.lower() == ".zip" for path in files)
        raise InputError(f"{name} holds no chats, which would be .json or .jsonl files.{inner}")
    return sources
