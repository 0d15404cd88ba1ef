"""A legend of a few colours."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.ui.widgets.controls import LEFT
from tokenglass.ui.widgets.theme import Theme


class Swatches(QWidget):
    """`meanings` has the theme's name for each colour, and what it stands for."""

    def __init__(self, theme: Theme, meanings: Mapping[str, str]) -> None:
        super().__init__()
        self._theme, self._meanings = theme, meanings
        self.setAccessibleName(f"Legend: {'; '.join(meanings.values())}")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        theme.changed.connect(self.updateGeometry)

    def sizeHint(self) -> QSize:
        return QSize(1, self._theme.px(16))

    def paintEvent(self, event: QPaintEvent) -> None:
        px, font, x = self._theme.px, self._theme.font("small"), 0
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(font)
            for colour, meaning in self._meanings.items():
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(self._theme.colour(colour))
                painter.drawRoundedRect(QRectF(x, (self.height() - px(8)) / 2, px(12), px(8)), 2, 2)
                painter.setPen(self._theme.colour("muted"))
                painter.drawText(self.rect().adjusted(x + px(16), 0, 0, 0), LEFT, meaning)
                x += QFontMetrics(font).horizontalAdvance(meaning) + px(32)
