"""Many chats as one file: a zip with each chat's JSON export, and a manifest of what those do not hold."""

import io
import json
import re
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from tokenglass.chat.conversation import Conversation
from tokenglass.errors import InputError, TokenglassError
from tokenglass.storage.archive import ChatSummary
from tokenglass.storage.export import export_text, write_file
from tokenglass.storage.histories.sources import MANIFEST, Read, check_files, printable
from tokenglass.validation import convert

VERSION = 1
_FASTEST = 1  # It also keeps the zip within the ratio that an import allows.


class _Label(Struct):
    """What every version of the manifest has."""

    format: Literal["tokenglass-chats"]
    version: int = VERSION


class Manifest(_Label):
    pinned: list[str] = []


@dataclass
class BackupReport:
    """How many chats were written, and a sentence for each that could not be."""

    chats: int = 0
    problems: list[str] = field(default_factory=list)


def refuse_newer(read_manifest: Read) -> None:
    try:
        version = convert(read_manifest(), _Label).version
    except InputError:  # The chats need no sound manifest. Restoring their pins names its fault.
        return
    if version > VERSION:
        raise InputError(
            f"These chats are a version {version} export, and this release reads up to {VERSION}. Update Tokenglass."
        )


def pinned_ids(manifest: Any) -> set[str]:
    return set(convert(manifest, Manifest, MANIFEST).pinned)


def write_backup(
    chats: Sequence[ChatSummary],
    load: Callable[[str], Conversation | None],
    path: Path,
    progress: Callable[[int, float], None] = lambda count, share: None,
) -> BackupReport:
    """One chat at a time is in memory. The file appears whole or not at all, and `progress` may raise to stop it."""
    if not chats:
        raise InputError("There are no saved chats to export.")
    check_files(len(chats) + 1, "That export")
    report = BackupReport()

    def parts() -> Iterator[bytes]:
        sink = _Sink()
        with zipfile.ZipFile(sink, "w") as archive:
            pinned = [chat.id for chat in chats if chat.pinned]
            _put(
                archive,
                MANIFEST,
                json.dumps({"format": "tokenglass-chats", "version": VERSION, "pinned": pinned}).encode(),
            )
            for number, chat in enumerate(chats, 1):
                try:
                    if conversation := load(chat.id):
                        # The title is cut down to what every file system takes.
                        title = "-".join(re.findall(r"\w+", chat.title[:40]))
                        data = b"".join(part.encode() for part in export_text(conversation, markdown=False))
                        _put(archive, f"{title or 'chat'}-{chat.id}.json", data)
                        report.chats += 1
                except TokenglassError as error:
                    report.problems.append(f"“{printable(chat.title)}” was not exported. {error}")
                progress(report.chats, number / len(chats))
                yield sink.take()
        if not report.chats:
            raise TokenglassError(report.problems[0] if report.problems else "Those chats are no longer saved.")
        yield sink.take()

    write_file(path, parts())
    return report


def _put(archive: zipfile.ZipFile, name: str, data: bytes) -> None:
    archive.writestr(zipfile.ZipInfo(name, time.localtime()[:6]), data, zipfile.ZIP_DEFLATED, _FASTEST)


class _Sink(io.RawIOBase):
    """Collects what `zipfile` writes. It cannot seek, so what was written is final and can be passed on."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(self._parts[-1])

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)
