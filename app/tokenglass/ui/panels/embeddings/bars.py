"""A vector as thin bars, one for each of its numbers."""

from itertools import chain

import numpy as np
from PySide6.QtCore import QEvent, QRectF, QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.insight.embeddings import Vectors
from tokenglass.ui.panels.chart import describe
from tokenglass.ui.widgets.controls import RIGHT, announce
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import signed

_CAPTION, _GUTTER, _ROW = 20, 36, 48


class VectorBars(QWidget):
    """The bars wrap over up to `rows` rows, on one scale. The pointer or the arrow keys read one number out."""

    def __init__(self, theme: Theme, rows: int) -> None:
        super().__init__()
        self._theme, self._most_rows = theme, rows
        self.vector: Vectors = np.zeros(1, np.float32)
        self.current: int | None = None
        self.setAccessibleName("The vector’s numbers as bars")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        policies = QSizePolicy.Policy
        self.setSizePolicy(policies.Expanding, policies.Expanding if rows > 1 else policies.Maximum)
        theme.changed.connect(self.updateGeometry)

    def show_vector(self, vector: Vectors) -> None:
        self.vector = vector
        self._point_at(None)
        numbers = (self._reading(dimension) for dimension in range(len(vector)))
        describe(self, chain([f"{len(vector):,} numbers. {self._range}"], numbers))

    @property
    def caption(self) -> str:
        if self.current is not None:
            return self._reading(self.current)
        if self._most_rows > 1:
            return self._range
        return f"[{', '.join(signed(value, 3) for value in self.vector[:6])}, …]"

    def sizeHint(self) -> QSize:
        return QSize(self._theme.px(200), self._theme.px(_CAPTION + _ROW * self._most_rows))

    def figure_height(self) -> int:
        return self.sizeHint().height()

    def minimumSizeHint(self) -> QSize:
        return QSize(self._theme.px(200), self._theme.px(_CAPTION + _ROW // 2))

    @property
    def _range(self) -> str:
        return f"From {signed(self.vector.min(), 3)} to {signed(self.vector.max(), 3)}"

    def _reading(self, dimension: int) -> str:
        return f"Dimension {dimension:,} is {signed(self.vector[dimension], 4)}"

    @property
    def _rows(self) -> int:
        return min(max((self.height() - self._theme.px(_CAPTION)) // self._theme.px(_ROW), 1), self._most_rows)

    @property
    def _across(self) -> int:
        return -(-len(self.vector) // self._rows)

    def _grid(self) -> tuple[int, float, float]:
        """The left edge, a bar's width and a row's height."""
        left = self._theme.px(_GUTTER) if self._rows > 1 else 0
        return left, (self.width() - left) / self._across, (self.height() - self._theme.px(_CAPTION)) / self._rows

    def _point_at(self, index: int | None) -> None:
        self.current = None if index is None else min(max(index, 0), len(self.vector) - 1)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        left, width, height = self._grid()
        row, place = int(event.position().y() / height), int(max(event.position().x() - left, 0) / width)
        self._point_at(row * self._across + place if row < self._rows else None)

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._point_at(self.current or 0)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._point_at(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys, down = Qt.Key, self._across if self._rows > 1 else 10
        moves: dict[int, int] = {keys.Key_Left: -1, keys.Key_Right: 1, keys.Key_Up: -down, keys.Key_Down: down}
        moves |= {keys.Key_Home: -len(self.vector), keys.Key_End: len(self.vector)}
        if event.key() in moves:
            self._point_at((self.current or 0) + moves[event.key()])
            announce(self, self.caption)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, (left, width, height) = self._theme, self._grid()
        scale = (height / 2 - 1) / max(float(np.abs(self.vector).max()), 1e-20)
        thickness = width - 1 if width > 2.5 else width
        bars = []
        for index, value in enumerate(self.vector.tolist()):
            row, place = divmod(index, self._across)
            bars.append(QRectF(left + place * width, (row + 0.5) * height, thickness, -value * scale).normalized())
        with QPainter(self) as painter:
            painter.setFont(theme.font("small"))
            for row in range(self._rows):
                painter.fillRect(QRectF(left, (row + 0.5) * height, self.width(), 1), theme.colour("border"))
                if left:
                    painter.setPen(theme.colour("muted"))
                    gutter = QRectF(0, row * height, left - theme.px(6), height)
                    painter.drawText(gutter, RIGHT, str(row * self._across))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.current is not None:
                top = self.current // self._across * height
                band = QRectF(bars[self.current].left() - 2, top, thickness + 4, height)
                painter.fillRect(band, theme.colour("highlight"))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.colour("vocabulary"))
            painter.drawRects(bars)
            painter.setPen(theme.colour("muted" if self.current is None else "text"))
            below = QRectF(0, height * self._rows, self.width(), theme.px(_CAPTION))
            painter.drawText(below, Qt.AlignmentFlag.AlignVCenter, self.caption)
