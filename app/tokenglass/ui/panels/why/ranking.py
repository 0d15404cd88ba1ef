"""A list in which each row has a text, a figure and a bar."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRectF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from tokenglass.ui.widgets.controls import LEFT, RIGHT, plain_tooltip
from tokenglass.ui.widgets.theme import Theme

Index = QModelIndex | QPersistentModelIndex
_SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class Entry:
    """One row. `share` is the bar's length from 0 to 1, and `key` tells the row again after the list has changed."""

    key: object
    text: str
    figure: str
    share: float
    colour: str
    detail: str = ""
    indented: bool = False


class Ranking(QListWidget):
    """A click or Enter emits a row's key as `picked`. Rows with no `detail` take one line."""

    picked = Signal(object)

    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.setAccessibleName(name)
        self.setItemDelegate(_Painter(theme, self))
        self.setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(lambda index: self.picked.emit(self.entries[index.row()].key))
        theme.changed.connect(self.scheduleDelayedItemsLayout)

    def show_entries(self, entries: Sequence[Entry], current: object = None) -> None:
        with QSignalBlocker(self):
            if list(entries) != self.entries:
                self.entries, scrolled = list(entries), self.verticalScrollBar().value()
                self.clear()
                for entry in entries:
                    item = QListWidgetItem(f"{_one_line(entry.text)}, {entry.figure}, {entry.detail}", self)
                    item.setToolTip(plain_tooltip(entry.text[:_SHOWN_CHARACTERS]) if entry.detail else "")
                self.verticalScrollBar().setValue(scrolled)
            row = next((row for row, entry in enumerate(entries) if entry.key == current), -1)
            if current is not None or not self.hasFocus():
                self.setCurrentRow(row)
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and self.currentRow() >= 0:
            self.picked.emit(self.entries[self.currentRow()].key)
        else:
            super().keyPressEvent(event)


class _Painter(QStyledItemDelegate):
    def __init__(self, theme: Theme, ranking: Ranking) -> None:
        super().__init__(ranking)
        self._theme, self._ranking = theme, ranking

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(1, self._theme.px(44 if self._ranking.entries[index.row()].detail else 24))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, px, entry = self._theme, self._theme.px, self._ranking.entries[index.row()]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        area = QRectF(option.rect)
        if option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.setBrush(theme.colour("raised" if option.state & QStyle.StateFlag.State_Selected else "window"))
            painter.drawRoundedRect(area, px(4), px(4))
        area.adjust(px(28 if entry.indented else 6), 0, -px(6), 0)
        # The bar and the figure share the last line, after the detail or, with none, after the text.
        last = QRectF(area.left(), area.bottom() - px(24), area.width(), px(22) if entry.detail else px(24))
        span = option.rect.width() * 0.32
        bar = QRectF(area.right() - px(60) - span, last.center().y() - px(3), max(span * entry.share, 1), px(6))
        painter.setBrush(theme.colour(entry.colour))
        painter.drawRoundedRect(bar, 1.5, 1.5)
        beside = QRectF(last.left(), last.top(), bar.left() - last.left() - px(8), last.height())
        painter.setFont(theme.font("small"))
        self._write(painter, last, entry.figure, "text", RIGHT)
        detail = painter.fontMetrics().elidedText(entry.detail, Qt.TextElideMode.ElideMiddle, int(beside.width()))
        self._write(painter, beside, detail, "muted", LEFT)  # Its end has a figure.
        painter.setFont(theme.font())
        first = QRectF(area.left(), area.top() + px(3), area.width(), px(20)) if entry.detail else beside
        self._write(painter, first, _one_line(entry.text), "text", LEFT)
        if entry.indented:
            painter.setPen(theme.colour("faint"))
            x, y = area.left() - px(14), first.center().y()
            painter.drawPolyline([QPointF(x, area.top()), QPointF(x, y), QPointF(x + px(9), y)])
        painter.restore()

    def _write(self, painter: QPainter, rect: QRectF, text: str, colour: str, align: Qt.AlignmentFlag) -> None:
        painter.setPen(self._theme.colour(colour))
        painter.drawText(
            rect, align, painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(rect.width()))
        )


def _one_line(text: str) -> str:
    return "".join(
        char if char.isprintable() else "↵" if char == "\n" else " " for char in text[:_SHOWN_CHARACTERS].strip()
    )
