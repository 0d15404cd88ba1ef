"""The field in which a chat is renamed, over its row."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractScrollArea, QLineEdit

from tokenglass.storage.archive import ChatSummary


class TitleEditor(QLineEdit):
    """It belongs to a `chat` and not to a row, so it outlives any refresh. `renamed` carries an ID and a title."""

    renamed = Signal(str, str)

    def __init__(self, view: QAbstractScrollArea) -> None:
        super().__init__(view.viewport())
        self.chat: ChatSummary | None = None
        self.setAccessibleName("Chat title")
        self.hide()
        self.editingFinished.connect(self.finish)

    def begin(self, chat: ChatSummary) -> None:
        self.chat = chat
        self.setText(chat.title)
        self.home(True)  # Selected from its end, so that the start of a long title is in view.
        self.show()
        self.setFocus()

    def finish(self) -> None:
        chat, title = self.chat, " ".join(self.text().split())
        self.cancel()
        if chat and title and title != chat.title:
            self.renamed.emit(chat.id, title)

    def cancel(self) -> None:
        self.chat = None
        if self.hasFocus() and (viewport := self.parentWidget()):
            viewport.setFocus()
        self.hide()

    def event(self, event: QEvent) -> bool:
        # Left to the field, Enter would go on to the list and open the chat, and Escape would go to the window.
        if not isinstance(event, QKeyEvent) or event.key() not in (
            Qt.Key.Key_Escape,
            Qt.Key.Key_Return,
            Qt.Key.Key_Enter,
        ):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            (self.cancel if event.key() == Qt.Key.Key_Escape else self.finish)()
        event.accept()
        return True
