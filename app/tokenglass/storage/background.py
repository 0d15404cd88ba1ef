"""The thread that owns the archive, so that the window never waits for the disk."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import TypeVar

from tokenglass.chat.conversation import Conversation
from tokenglass.errors import TokenglassError, explain
from tokenglass.storage.archive import Archive, ChatSummary
from tokenglass.storage.rows import stand_in_title
from tokenglass.storage.snapshot import Snapshot

T = TypeVar("T")

_GATHER_SECONDS = 0.3
_LOOK_SECONDS = 1.0


@dataclass(frozen=True)
class Edit:
    """What is still to be written to one chat. None is no change."""

    snapshot: Snapshot | None = None
    title: str | None = None
    deleted: bool | None = None
    pinned: bool | None = None

    def after(self, earlier: "Edit") -> "Edit":
        snapshot, title = self.snapshot or earlier.snapshot, earlier.title
        if self.snapshot and earlier.snapshot:
            snapshot = self.snapshot.after(earlier.snapshot)
        if self.title is not None or (self.snapshot and "title" in self.snapshot.changed):
            title = self.title
        deleted = earlier.deleted if self.deleted is None else self.deleted
        return Edit(snapshot, title, deleted, earlier.pinned if self.pinned is None else self.pinned)


class BackgroundArchive:
    """The archive, in a thread of its own.

    `edit`, `ask` and `close` are for the owner's thread. Jobs, `changed` and `failed` run in this one.

    Edits gather for a moment, and are written before any job. One that fails is kept and tried again each second.
    """

    def __init__(self, changed: Callable[[], None], failed: Callable[[str], None]) -> None:
        self.unsaved = False
        self.fault = ""
        """Why the latest write failed."""
        self._changed, self._failed = changed, failed
        self._wake = threading.Condition()
        self._edits: dict[str, Edit] = {}
        self._jobs: deque[Callable[[], None]] = deque()
        self._due = 0.0
        self._closing = False
        # The rest belongs to the thread.
        self._archive: Archive | None = None
        self._unwritten: dict[str, Edit] = {}
        self._told: set[str] = set()
        self._seen: object = None
        self._start()

    def edit(self, chat_id: str, edit: Edit) -> None:
        with self._wake:
            self._edits[chat_id] = edit.after(self._edits.get(chat_id, Edit()))
            due = time.monotonic() + (_GATHER_SECONDS if edit.snapshot else 0)
            if due < self._due:
                self._due = due
                self._wake.notify()

    def ask(self, job: Callable[[], None]) -> None:
        with self._wake:
            self._jobs.append(job)
            self._wake.notify()

    def call(self, job: Callable[[], T]) -> T:
        """For a third thread, which must end before `close`: wait for a job's result, or raise what it raised."""
        future: Future[T] = Future()

        def answer() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

        self.ask(answer)
        return future.result()

    def close(self) -> None:
        """Closing again gives what is unsaved another try."""
        if self._closing and self.unsaved:
            self._start()
        with self._wake:
            self._closing = True
            self._wake.notify()
        self._thread.join()

    def archive(self) -> Archive:
        """For jobs. An archive that could not be opened is tried again."""
        if not self._archive:
            self._archive = Archive()
            # Left by a window that was killed. This one has written nothing yet, so it loses no undo.
            with contextlib.suppress(TokenglassError):
                self._archive.purge()
        return self._archive

    def load(self, chat_id: str) -> Conversation | None:
        """For jobs. A chat that could not be written is whole only in memory, so that one is given."""
        edit = self._unwritten.get(chat_id, Edit())
        if edit.deleted:
            return None
        if edit.snapshot:
            return edit.snapshot.source
        conversation = self.archive().load(chat_id)
        if conversation and edit.title is not None:
            conversation.title = edit.title
        return conversation

    def search(self, query: str) -> list[ChatSummary]:
        """For jobs. Chats that could not be written are listed too, so that the user can get back to them."""
        try:
            found = self.archive().search(query)
        except Exception as error:
            self._tell_once(error)
            found = []
        if not self._unwritten:
            return found
        chats, pins = {chat.id: chat for chat in found}, {chat.id for chat in found if chat.pinned}
        for chat_id, edit in self._unwritten.items():
            if edit.snapshot and not query.strip():
                chats[chat_id] = _summary(edit.snapshot)
            if edit.deleted:
                chats.pop(chat_id, None)
            elif chat := chats.get(chat_id):
                pinned = chat_id in pins if edit.pinned is None else edit.pinned
                chats[chat_id] = replace(chat, title=edit.title or chat.title, pinned=pinned)
        return sorted(chats.values(), key=lambda chat: -chat.updated)

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._run, name="chats", daemon=True)
        self._thread.start()

    def _take_edits(self) -> dict[str, Edit]:
        with self._wake:
            edits, self._edits = self._edits, {}
            self._due = time.monotonic() + _LOOK_SECONDS
        return edits

    def _run(self) -> None:
        self._look()
        last = False
        while not last:
            with self._wake:
                while not (self._jobs or self._closing) and (wait := self._due - time.monotonic()) > 0:
                    self._wake.wait(wait)
                job = self._jobs.popleft() if self._jobs else None
                last = self._closing and not job
            self._write(self._take_edits())
            try:
                if job:
                    job()
            except Exception as error:
                self._failed(explain(error))
            self._look()
        if self._archive:
            with contextlib.suppress(TokenglassError):  # The next start purges what this cannot.
                self._archive.purge()
            self._archive.close()

    def _write(self, edits: dict[str, Edit]) -> None:
        for chat_id, edit in edits.items():
            self._unwritten[chat_id] = edit.after(self._unwritten.get(chat_id, Edit()))
        if not self._unwritten:
            return
        fault = None
        # Thousands of chats can be deleted or pinned at once, so such edits share a transaction.
        marks = {key: edit for key, edit in self._unwritten.items() if not edit.snapshot and edit.title is None}
        others = [{key: edit} for key, edit in self._unwritten.items() if key not in marks]
        for group in filter(None, [marks, *others]):
            try:
                self._apply(group)
            except Exception as error:
                fault = error
                if self._archive or not all(edit.snapshot and edit.snapshot.is_blank for edit in group.values()):
                    continue  # Otherwise nothing is at stake.
            for chat_id in group:
                del self._unwritten[chat_id]
        self.unsaved = bool(self._unwritten)
        if fault:
            self.fault = self._tell_once(fault)
        else:
            self._told.clear()

    def _apply(self, edits: dict[str, Edit]) -> None:
        archive = self.archive()
        if deleted := {key: edit.deleted for key, edit in edits.items() if edit.deleted is not None}:
            archive.mark(deleted=deleted, pinned={})
        for chat_id, edit in edits.items():
            if edit.snapshot:
                archive.write(edit.snapshot)
            if edit.title is not None:
                archive.rename(chat_id, edit.title)
        # Last, since a chat's first snapshot makes the row that holds its pin.
        if pinned := {key: edit.pinned for key, edit in edits.items() if edit.pinned is not None}:
            archive.mark(deleted={}, pinned=pinned)

    def _look(self) -> None:
        """Report a change to the list, by this process or any other."""
        revision = None
        try:
            revision = self.archive().revision()
        except Exception as error:
            self._tell_once(error)
        if self._archive and self._archive.notice:
            self._failed(self._archive.notice)
            self._archive.notice = None
        waiting = [
            (e.snapshot and _summary(e.snapshot), e.title, e.deleted, e.pinned) for e in self._unwritten.values()
        ]
        seen, self._seen = self._seen, (revision, waiting)
        if seen not in (None, self._seen):
            self._changed()

    def _tell_once(self, error: Exception) -> str:
        if (message := explain(error)) not in self._told:
            self._told.add(message)
            self._failed(message)
        return message


def _summary(snapshot: Snapshot) -> ChatSummary:
    chat, fields = snapshot.source, snapshot.fields
    title = fields["title"] or stand_in_title(snapshot)
    return ChatSummary(chat.id, title, fields["updated"], sum(1 for _ in chat.nodes()), fields["raw"])
