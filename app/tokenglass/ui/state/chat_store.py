"""The window's way to the saved chats. Nothing here waits for the disk, except `close`."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Qt, Signal

from tokenglass.chat.conversation import Conversation, Deletion, Node
from tokenglass.storage.archive import ChatSummary
from tokenglass.storage.background import BackgroundArchive, Edit
from tokenglass.storage.export import write_export
from tokenglass.storage.snapshot import Fields, Snapshot, copy_conversation, fields_of
from tokenglass.ui.state.transfers import Tick, Transfers

if TYPE_CHECKING:
    from tokenglass.storage.histories.backup import BackupReport
    from tokenglass.storage.histories.importer import ImportReport

_LONGEST_TITLE = 32_000  # It leaves room for a suffix within what an export may hold.


class ChatStore(QObject):
    """The saved chats, for the window.

    Callbacks and signals arrive in the GUI thread, and none after `close`.

    `changed` says that the list may differ, whichever process wrote. `failed` carries a message for the user.
    """

    changed = Signal()
    failed = Signal(str)
    _posted = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._touched: WeakKeyDictionary[Conversation, Fields] = WeakKeyDictionary()
        self._results: deque[Callable[[], object]] = deque()
        self._searches = 0
        self._closed = False
        self.transfers = Transfers(self._post, self)
        self.transfers.failed.connect(self.failed)
        self.last_failures = self.transfers.untold_failures
        """Of the imports and exports that `close` waited for."""
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._background = BackgroundArchive(
            lambda: self._post(lambda: self.changed.emit()),
            lambda message: self._post(lambda: self.failed.emit(message)),
        )

    @property
    def unsaved(self) -> bool:
        """Whether something could not be written. It is tried again each second, and on closing."""
        return self._background.unsaved

    @property
    def fault(self) -> str:
        """Why, while something is `unsaved`."""
        return self._background.fault

    def touch(self, conversation: Conversation, *nodes: Node) -> None:
        """Save the chat's own fields and these messages soon. Pass a message that is new, grew or is newly shown."""
        self._save(Snapshot.take(conversation, nodes, self._touched.get(conversation)))

    def touch_deletion(self, conversation: Conversation, deletion: Deletion) -> None:
        """Save what `Conversation.delete` or `Conversation.restore` has just done."""
        self._save(Snapshot.of_deletion(conversation, deletion, self._touched.get(conversation)))

    def pin(self, chat_id: str, pinned: bool) -> None:
        self._background.edit(chat_id, Edit(pinned=pinned))

    def rename(self, chat_id: str, title: str) -> None:
        self._background.edit(chat_id, Edit(title=title))

    def delete(self, chat_id: str) -> None:
        """`restore` undoes this until the store closes."""
        self._background.edit(chat_id, Edit(deleted=True))

    def restore(self, chat_id: str) -> None:
        self._background.edit(chat_id, Edit(deleted=False))

    def search(self, query: str, callback: Callable[[list[ChatSummary]], object]) -> None:
        """Newest first; with no query, every chat. Only the latest search gets its callback."""
        number = self._searches = self._searches + 1

        def search() -> None:
            if number == self._searches and not self._closed:
                found = self._background.search(query)
                self._post(lambda: number == self._searches and callback(found))

        self._background.ask(search)

    def load(self, chat_id: str, callback: Callable[[Conversation | None], object]) -> None:
        """The callback gets None if there is no such chat, or it cannot be read."""

        def deliver(conversation: Conversation | None) -> None:
            if conversation:
                self._touched.setdefault(conversation, fields_of(conversation))
            callback(conversation)

        def load() -> None:
            conversation = None
            try:
                conversation = self._background.load(chat_id)
            finally:
                self._post(partial(deliver, conversation))

        self._background.ask(load)

    def duplicate(self, chat_id: str, callback: Callable[[str], object]) -> None:
        """The callback gets the copy's ID."""

        def duplicate() -> None:
            if original := self._background.load(chat_id):
                copy = copy_conversation(original)
                copy.id, copy.updated = Conversation().id, time.time()
                copy.title = copy.title and f"{copy.title[:_LONGEST_TITLE]} (copy)"
                self._post(partial(callback, *self._background.archive().add([copy])))

        self._background.ask(duplicate)

    def import_files(self, paths: Sequence[Path], callback: "Callable[[ImportReport], object]") -> None:
        """Files, folders or zips. The report names those that were refused, and a fault of the disk gives `failed`."""
        background = self._background

        def read(tick: Tick) -> "ImportReport":
            from tokenglass.storage.histories.importer import Importer  # Its structs are not built at launch.

            importer = Importer(lambda chats: background.call(lambda: background.archive().receive(chats)), tick)
            return importer.run(paths)

        self.transfers.submit("Importing", read, callback)

    def export_file(self, conversation: Conversation, path: Path, callback: Callable[[], object]) -> None:
        """Markdown for a name that ends in .md, otherwise JSON. It needs no database, so it can rescue a chat."""
        copy = copy_conversation(conversation)
        self.transfers.submit(
            "Exporting", lambda tick: write_export(copy, path, between=partial(tick, 0, 0)), lambda _: callback()
        )

    def export_chats(
        self, ids: Collection[str] | None, path: Path, callback: "Callable[[BackupReport], object]"
    ) -> None:
        """These chats, or with None all of them, as one zip. Those that could not be saved are in it too."""
        background, wanted = self._background, None if ids is None else set(ids)

        def load(chat_id: str) -> Conversation | None:
            chat = background.call(lambda: background.load(chat_id))
            return chat and copy_conversation(chat)

        def write(tick: Tick) -> "BackupReport":
            from tokenglass.storage.histories.backup import write_backup

            listed = background.call(lambda: background.search(""))
            return write_backup([chat for chat in listed if wanted is None or chat.id in wanted], load, path, tick)

        self.transfers.submit("Exporting", write, callback)

    def close(self) -> None:
        """Finish imports and exports, write what is pending, and purge deleted chats.

        Then see `unsaved` and `last_failures`. Closing again gives what is unsaved another try.
        """
        self._closed = True
        self.transfers.close()
        self._background.close()
        self._results.clear()

    def _save(self, snapshot: Snapshot) -> None:
        self._touched[snapshot.source] = snapshot.fields
        self._background.edit(snapshot.source.id, Edit(snapshot))

    def _post(self, result: Callable[[], object]) -> None:
        self._results.append(result)
        with contextlib.suppress(RuntimeError):  # Qt has deleted this object with its parent.
            self._posted.emit()

    def _deliver(self) -> None:
        if self._results:
            self._results.popleft()()
