"""The widget that shows a message's text."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QFrame, QTextEdit, QWidget


@dataclass(frozen=True)
class TextStyle:
    text: QColor
    muted: QColor
    link: QColor
    code_background: QColor
    border: QColor
    highlight: QColor
    dark: bool
    mono: QFont


class MessageText(QTextEdit):
    clicked = Signal(int)

    def __init__(self, style: TextStyle, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._style = style
        self.setReadOnly(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setAutoFillBackground(False)
        self.document().setDocumentMargin(0)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def set_style(self, style: TextStyle) -> None:
        self._style = style

    def ideal_width(self) -> int:
        return max(self.fontMetrics().horizontalAdvance(line) for line in self.toPlainText().split("\n")) + 2

    def set_markdown(self, text: str, *, thinking: bool = False) -> None:
        self.setPlainText(text)

    def set_plain(self, text: str, tints: Sequence[tuple[int, int, QColor]] = ()) -> None:
        self.setPlainText(text)

    def set_highlight(self, span: tuple[int, int] | None) -> None:
        pass

    def highlight_rect(self) -> QRect | None:
        return None

    def _fit(self) -> None:
        self.setFixedHeight(int(self.document().size().height()) + 1)
