"""An import from start to end: every chat of every file is read, and stored in batches."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import BinaryIO

from tokenglass.errors import Cancelled, InputError, TokenglassError
from tokenglass.progress import counted
from tokenglass.storage.histories.backup import pinned_ids, refuse_newer
from tokenglass.storage.histories.reading import chats_in
from tokenglass.storage.histories.sources import MANIFEST, Read, Source, open_sources
from tokenglass.storage.merging import IncomingChat, StoredChat

# A batch is one transaction. It is kept to a fraction of a second, since other writers wait for it.
_BATCH_CHARACTERS = 1_000_000
_MESSAGE_COST = 500
_TOKEN_COST = 100


@dataclass
class ImportReport:
    """What an import did. `problems` has a sentence for each file or chat that was refused."""

    chats: list[StoredChat] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    stopped: bool = False

    def count(self, outcome: str) -> int:
        return sum(chat.outcome == outcome for chat in self.chats)

    def summary(self) -> str:
        added, extended, unchanged = map(self.count, ("added", "extended", "unchanged"))
        sentences = [
            "The import was stopped." * self.stopped,
            f"Imported {counted(added, 'chat')}." * bool(added),
            f"Added new messages to {counted(extended, 'chat')}." * bool(extended),
            f"{counted(unchanged, 'chat')} {'was' if unchanged == 1 else 'were'} here already." * bool(unchanged),
            omissions(self.left_out),
        ]
        return " ".join(filter(None, sentences))


def omissions(left_out: Counter[str]) -> str:
    listed = ", ".join(counted(count, noun) for noun, count in left_out.most_common())
    return f"Left out: {listed}." if listed else ""


class Importer:
    """Runs one import. `store` takes a batch of chats.

    `progress` is called often, with the number of chats so far and the share of the work. If it raises `Cancelled`, the
    chats that are stored stay, and importing again brings the rest.
    """

    def __init__(
        self,
        store: Callable[[Sequence[IncomingChat]], list[StoredChat]],
        progress: Callable[[int, float], None] = lambda count, share: None,
    ) -> None:
        self._store, self._progress = store, progress
        self._report = ImportReport()
        self._batch: list[IncomingChat] = []
        self._share = 0.0
        self._pins = cache(self._read_pins)

    def run(self, files: Sequence[Path | BinaryIO]) -> ImportReport:
        size = 0
        try:
            for chat in self._read(files):
                self._batch.append(chat)
                if (size := size + _cost(chat)) >= _BATCH_CHARACTERS:
                    self._flush()
                    size = 0
            self._flush()
        except Cancelled:
            self._report.stopped = True
        return self._report

    def _read(self, files: Sequence[Path | BinaryIO]) -> Iterator[IncomingChat]:
        for number, file in enumerate(files):
            with self._noting_faults(), open_sources(file) as sources:
                for read_manifest in {source.beside[MANIFEST].read for source in sources if MANIFEST in source.beside}:
                    refuse_newer(read_manifest)
                step = 1 / len(files) / len(sources)
                for index, source in enumerate(sources):
                    yield from self._read_source(source, number / len(files) + index * step, step)

    def _read_source(self, source: Source, start: float, step: float) -> Iterator[IncomingChat]:
        self._share = start
        self._tick()
        manifest = source.beside.get(MANIFEST)
        with self._noting_faults():
            for read, share in chats_in(source, self._tick):
                self._share = start + step * share
                self._tick()
                with self._noting_faults():
                    chat = read()
                    conversation = chat.conversation
                    chat.pinned = chat.pinned or bool(manifest and conversation.id in self._pins(manifest.read))
                    if conversation.root.children or conversation.draft or conversation.draft_attachments:
                        yield chat
                    else:
                        self._report.left_out["empty chat"] += 1

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._report.problems.append(str(error))

    def _read_pins(self, manifest: Read) -> set[str]:
        try:
            return pinned_ids(manifest())
        except InputError as error:
            self._report.problems.append(f"The pins were not restored: {error}")
            return set()

    def _tick(self) -> None:
        self._progress(len(self._report.chats) + len(self._batch), self._share)

    def _flush(self) -> None:
        batch, self._batch = self._batch, []
        try:
            stored = self._store(batch) if batch else []
        except TokenglassError as error:
            if not self._report.chats:
                raise
            arrived = counted(len(self._report.chats), "chat")
            raise TokenglassError(f"{error} The import ended after {arrived}. Import again for the rest.") from error
        self._report.chats += stored
        for chat, result in zip(batch, stored, strict=True):
            if result.outcome != "unchanged":
                self._report.left_out += chat.left_out


def _cost(chat: IncomingChat) -> int:
    """Roughly the work of storing it, in characters."""
    return _MESSAGE_COST + sum(
        _MESSAGE_COST
        + len(node.text)
        + sum(len(file.text) for file in node.attachments)
        + (_TOKEN_COST * node.reply.length if node.reply else 0)
        for node in chat.conversation.nodes()
    )
