"""What can be done to chats in the list, one or several at a time."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu

from tokenglass.storage.archive import ChatSummary
from tokenglass.ui.sidebar.chat_list import ChatList
from tokenglass.ui.sidebar.chat_rows import shown_title
from tokenglass.ui.state.chat_store import ChatStore


class ChatCommands(QObject):
    """Asks the store to pin, duplicate, delete and restore chats, and keeps the deletions that can be undone.

    Its signals carry lists of IDs, except that `duplicated` has the ID of the copy.
    """

    deleted = Signal(list)
    restored = Signal(list)
    duplicated = Signal(str)
    export_requested = Signal(list)

    def __init__(self, store: ChatStore, chats: ChatList) -> None:
        super().__init__(chats)
        self._store, self._chats = store, chats
        self._undoable: list[tuple[list[str], str]] = []
        self.leaving: set[str] = set()
        """Deleted chats whose rows stay until the list has caught up."""
        chats.delete_requested.connect(self.delete)
        chats.menu_requested.connect(self._show_menu)

    @property
    def last_deletion(self) -> str:
        """What Undo would bring back, in words."""
        return self._undoable[-1][1] if self._undoable else ""

    def delete(self, ids: list[str]) -> None:
        chat = self._chats.chat(ids[0])
        if chat or not any(ids[0] in earlier for earlier, _ in self._undoable):
            words = f"Deleted “{shown_title(chat)}”" if chat else "Chat deleted"
            self._undoable = [entry for entry in self._undoable if entry[0] != ids]
            self._undoable.append((ids, f"Deleted {len(ids):,} chats" if len(ids) > 1 else words))
        for id in ids:
            self._store.delete(id)
        self.leaving.update(ids)
        self._chats.clearSelection()
        self.deleted.emit(ids)

    def undo_delete(self) -> None:
        if self._undoable:
            ids, _ = self._undoable.pop()
            for id in ids:
                self._store.restore(id)
            self.leaving.difference_update(ids)
            self.restored.emit(ids)

    def toggle_pins(self, chats: Sequence[ChatSummary]) -> None:
        """Pin them, or unpin them if all are pinned."""
        pinned = not all(chat.pinned for chat in chats)
        for chat in chats:
            self._store.pin(chat.id, pinned)

    def duplicate(self, id: str) -> None:
        self._store.duplicate(id, self.duplicated.emit)

    def export(self, chats: Sequence[ChatSummary]) -> None:
        self.export_requested.emit([chat.id for chat in chats])

    def _show_menu(self, id: str, at: QPoint) -> None:
        if not (chat := self._chats.chat(id)):
            return
        chats = self._chats.selected_with(chat)
        several = f" {len(chats):,} chats" * (len(chats) > 1)
        menu = QMenu(self._chats)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction(
            ("Unpin" if all(one.pinned for one in chats) else "Pin") + several, lambda: self.toggle_pins(chats)
        )
        if not several:
            menu.addAction("Rename", QKeySequence(Qt.Key.Key_F2), lambda: self._chats.start_renaming(id))
            menu.addAction("Duplicate", lambda: self.duplicate(id))
        menu.addAction(f"Export{several}…", lambda: self.export(chats))
        menu.addSeparator()
        menu.addAction(
            f"Delete{several}", QKeySequence(Qt.Key.Key_Delete), lambda: self.delete([one.id for one in chats])
        )
        menu.popup(at)
