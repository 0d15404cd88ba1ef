"""A box for plain text of several lines, which stays quick and exact whatever is pasted into it."""

from PySide6.QtCore import QMimeData, Signal
from PySide6.QtGui import QKeyEvent, QTextOption
from PySide6.QtWidgets import QPlainTextEdit

from tokenglass.errors import InputError
from tokenglass.text.messages import check_length

# Wrapping at word boundaries takes Qt a time that is quadratic in the length of a word.
LONGEST_WORD = 1000


class TextBox(QPlainTextEdit):
    refused = Signal(str)
    """Something was not put in, because the text would be too long."""

    def text(self) -> str:
        """Unlike `toPlainText`, this keeps no-break spaces, which have tokens of their own."""
        return self.document().toRawText().replace("\u2029", "\n")

    def setPlainText(self, text: str) -> None:
        self.wrap_for(text)
        super().setPlainText(text)
        if not _has_long_word(text):
            self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)

    def wrap_for(self, text: str) -> None:
        """Call it before `text` goes in."""
        if _has_long_word(text):
            self.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)

    def insertFromMimeData(self, source: QMimeData) -> None:
        if self._has_room(text := source.text()):
            self.wrap_for(text)
            super().insertFromMimeData(source)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        typed = event.text()
        if not (typed and (typed.isprintable() or typed == "\r")) or self._has_room(typed):
            super().keyPressEvent(event)

    def _has_room(self, text: str) -> bool:
        try:
            check_length(len(self.text()) - len(self.textCursor().selectedText()) + len(text), "With that, the text")
        except InputError as error:
            self.refused.emit(f"Nothing was added. {error}")
            return False
        return True


def _has_long_word(text: str) -> bool:
    return any(len(word) > LONGEST_WORD for word in text.replace("\n", " ").split(" "))
