"""A short table of tokens, with one column that can be drawn as bars."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from tokenglass.ui.widgets.theme import Theme

_ROW_HEIGHT = 22


class Column(NamedTuple):
    """A `width` of 0 takes a share of what is left. A column with no title holds the bars."""

    title: str
    width: int = 0
    mono: bool = False
    number: bool = False


class Line(NamedTuple):
    """A row of a listing. `share` is the bar's length, from 0 to 1."""

    cells: tuple[str, ...]
    share: float = 0
    marked: bool = False


class Listing(QTreeWidget):
    """A table of tokens with bars.

    Qt's own table, so that a screen reader can read it. A click or Enter gives `picked` the line's index.
    """

    picked = Signal(int)

    def __init__(self, theme: Theme, name: str, columns: Sequence[Column], *, pickable: bool = False) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.theme, self.columns = theme, tuple(columns)
        self.lines: Sequence[Line] = ()
        self.setAccessibleName(name)
        self.setHeaderLabels([column.title for column in columns])
        self.setItemDelegate(_Cells(self))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.header().setStretchLastSection(False)
        self.header().setSectionsMovable(False)
        for index, column in enumerate(columns):
            self.headerItem().setTextAlignment(index, _alignment(column))
        if pickable:
            self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
            self.clicked.connect(lambda index: self.picked.emit(index.row()))
        theme.changed.connect(self._restyle)
        self._restyle()

    def show_lines(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.clear()
        self.addTopLevelItems([QTreeWidgetItem(list(line.cells)) for line in lines])

    def height_for(self, lines: int) -> int:
        return self.header().sizeHint().height() + lines * self.theme.px(_ROW_HEIGHT) + 2

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(200), self.height_for(2))

    def sizeHint(self) -> QSize:
        return QSize(self.theme.px(400), self.height_for(6))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self.picked.emit(self.currentIndex().row())
        else:
            super().keyPressEvent(event)
        self.viewport().update()  # Qt repaints the current cell, and the whole row is shaded.

    def _restyle(self) -> None:
        px, muted = self.theme.px, self.theme.colour("muted").name()
        self.setStyleSheet(
            "QTreeView, QHeaderView { background: transparent; border: none; outline: none; }"
            f"QHeaderView::section {{ background: transparent; border: none; color: {muted};"
            f" font-size: {self.theme.font('small').pixelSize()}px; padding: {px(2)}px {px(6)}px; }}"
        )
        modes = QHeaderView.ResizeMode
        for index, column in enumerate(self.columns):
            self.header().setSectionResizeMode(index, modes.Fixed if column.width else modes.Stretch)
            if column.width:
                self.header().resizeSection(index, px(column.width))
        self.doItemsLayout()


class _Cells(QStyledItemDelegate):
    def __init__(self, listing: Listing) -> None:
        super().__init__(listing)
        self._listing = listing

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(0, self._listing.theme.px(_ROW_HEIGHT))

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        listing, theme = self._listing, self._listing.theme
        line, column = listing.lines[index.row()], listing.columns[index.column()]
        inside = option.rect.adjusted(theme.px(6), 0, -theme.px(6), 0)
        painter.save()
        if listing.hasFocus() and listing.currentIndex().row() == index.row():
            painter.fillRect(option.rect, theme.colour("hover"))
        elif line.marked:
            painter.fillRect(option.rect, theme.colour("raised"))
        if column.title:
            painter.setFont(theme.font("small", mono=column.mono, bold=line.marked))
            painter.setPen(theme.colour("text"))
            text = painter.fontMetrics().elidedText(index.data(), Qt.TextElideMode.ElideRight, inside.width())
            painter.drawText(inside, _alignment(column), text)
        elif line.share > 0:
            height = theme.px(8)
            bar = QRectF(inside.left(), inside.center().y() - height / 2 + 1, inside.width() * line.share, height)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.colour("vocabulary"))
            painter.drawRoundedRect(bar, 2, 2)
        painter.restore()


def _alignment(column: Column) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if column.number else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter
