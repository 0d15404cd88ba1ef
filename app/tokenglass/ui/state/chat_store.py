"""The window's way to the saved chats. Nothing here waits for the disk, except `close`."""

import contextlib
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Qt, Signal

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.errors import explain
from tokenglass.storage.archive import ChatSummary
from tokenglass.storage.background import BackgroundArchive, Edit
from tokenglass.storage.export import write_export
from tokenglass.storage.importing import read_import
from tokenglass.storage.snapshot import Fields, Snapshot, copy_conversation, fields_of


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
        self.last_failures: list[str] = []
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
        snapshot = Snapshot.take(conversation, nodes, self._touched.get(conversation))
        self._touched[conversation] = snapshot.fields
        self._background.edit(conversation.id, Edit(snapshot))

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

    def import_file(self, path: Path, callback: Callable[[str], object]) -> None:
        """The callback gets the new chat's ID. A bad file gives `failed` instead."""

        def add() -> None:
            conversation = read_import(path, self._background.catch_up)
            [chat_id] = self._background.archive().add([conversation])
            self._post(partial(callback, chat_id))

        self._transfer(add)

    def export_file(self, conversation: Conversation, path: Path, callback: Callable[[], object]) -> None:
        """Markdown for a name that ends in .md, otherwise JSON. It needs no database, so it can rescue a chat."""
        copy = copy_conversation(conversation)

        def write() -> None:
            write_export(copy, path, between=self._background.catch_up)
            self._post(callback)

        self._transfer(write)

    def close(self) -> None:
        """Write what is pending, finish imports and exports, and purge deleted chats.

        Then see `unsaved` and `last_failures`. Closing again gives what is unsaved another try.
        """
        self._closed = True
        self._background.close()
        self._results.clear()

    def _transfer(self, job: Callable[[], None]) -> None:
        def attempt() -> None:
            try:
                job()
            except Exception as error:
                if not self._closed:
                    raise
                self.last_failures.append(explain(error))

        self._background.ask(attempt)

    def _post(self, result: Callable[[], object]) -> None:
        self._results.append(result)
        with contextlib.suppress(RuntimeError):  # Qt has deleted this object with its parent.
            self._posted.emit()

    def _deliver(self) -> None:
        if self._results:
            self._results.popleft()()
