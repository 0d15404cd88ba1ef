"""The manager's list: what is on this computer, then what can be downloaded."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from tokenglass.ui.widgets.controls import steady_scroll_bar
from tokenglass.ui.widgets.theme import Theme, TypeSize

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
Align = Qt.AlignmentFlag


@dataclass(frozen=True)
class Row:
    """One with no `name` is a heading. `ink` names the colour of the `badge`."""

    title: str
    name: str = ""
    summary: str = ""
    badge: str = ""
    ink: str = "muted"


class ModelList(QListWidget):
    picked = Signal(str)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.setAccessibleName("Models")
        self.setItemDelegate(_Painter(theme, self))
        self.setMouseTracking(True)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        steady_scroll_bar(self)
        self.currentRowChanged.connect(self._pick)
        theme.changed.connect(self.doItemsLayout)

    def show_rows(self, rows: Sequence[Row], chosen: str) -> None:
        same_order = [row.name for row in rows] == [row.name for row in self.rows]
        self.rows = rows
        with QSignalBlocker(self):
            if not same_order:
                self.clear()
                for row in rows:
                    item = QListWidgetItem(row.title, self)
                    if not row.name:
                        item.setFlags(Qt.ItemFlag.NoItemFlags)
            for place, row in enumerate(rows):
                said = ", ".join(filter(None, (row.title, row.badge, row.summary)))
                self.item(place).setData(Role.AccessibleTextRole, said)
                if row.name and row.name == chosen and self.currentRow() != place:
                    self.setCurrentRow(place)
        self.viewport().update()

    def _pick(self, place: int) -> None:
        if place >= 0 and self.rows[place].name:
            self.picked.emit(self.rows[place].name)


class _Painter(QStyledItemDelegate):
    def __init__(self, theme: Theme, view: ModelList) -> None:
        super().__init__(view)
        self._theme, self._view = theme, view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(1, self._theme.px(46 if self._view.rows[index.row()].name else 26))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, px, row = self._theme, self._theme.px, self._view.rows[index.row()]

        def write(
            text: str, place: QRect, ink: str, size: TypeSize, *, bold: bool, side: Align = Align.AlignLeft
        ) -> int:
            painter.setFont(theme.font(size, bold=bold))
            painter.setPen(theme.colour(ink))
            text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, place.width())
            painter.drawText(place, side | Align.AlignVCenter, text)
            return painter.fontMetrics().horizontalAdvance(text)

        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        inside = option.rect.adjusted(px(8), px(5), -px(8), -px(5))
        if row.name:
            selected = bool(option.state & QStyle.StateFlag.State_Selected)
            if selected or option.state & QStyle.StateFlag.State_MouseOver:
                painter.setPen(theme.colour("accent") if selected and self._view.hasFocus() else Qt.PenStyle.NoPen)
                painter.setBrush(theme.colour("hover" if selected else "raised"))
                painter.drawRoundedRect(QRectF(option.rect).adjusted(0.5, 1.5, -0.5, -1.5), px(6), px(6))
            top, bottom = inside.adjusted(0, 0, 0, -px(18)), inside.adjusted(0, px(18), 0, 0)
            taken = write(row.badge, top, row.ink, "small", bold=row.ink == "accent", side=Align.AlignRight)
            write(row.title, top.adjusted(0, 0, -taken - px(8), 0), "text", "body", bold=selected)
            write(row.summary, bottom, "muted", "small", bold=False)
        else:
            write(row.title, inside.adjusted(0, 0, 0, px(4)), "muted", "small", bold=True)
        painter.restore()
