"""The manager's list: what Tokenglass has, what other programs have, then what can be downloaded."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from tokenglass.ui.widgets.controls import steady_scroll_bar
from tokenglass.ui.widgets.theme import Theme, TypeSize

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
Align = Qt.AlignmentFlag
_GLIMPSE = 4


@dataclass(frozen=True)
class Row:
    """A line of the list: a model, a heading if it has no `name`, or a fold if it is `unfolded` or not.

    `ink` names the colour of the `badge`. A `tall` row gives its summary two lines.
    """

    title: str
    name: str = ""
    summary: str = ""
    badge: str = ""
    ink: str = "muted"
    tall: bool = False
    unfolded: bool | None = None

    @property
    def is_fold(self) -> bool:
        return self.unfolded is not None


class ModelList(QListWidget):
    """The rows, from which a model is `picked` by its name. A fold is `toggled` by a click, Enter or Space."""

    picked = Signal(str)
    toggled = Signal(str)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self._chosen = ""
        self.setAccessibleName("Models")
        self.setItemDelegate(_Painter(theme, self))
        self.setMouseTracking(True)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        steady_scroll_bar(self)
        self.currentRowChanged.connect(self._pick)
        theme.changed.connect(self.doItemsLayout)

    def show_rows(self, rows: Sequence[Row], chosen: str) -> None:
        """The keyboard's place stays on a fold, unless another model has been chosen."""
        fold = self._current_fold()
        current = fold.name if fold and chosen == self._chosen else chosen
        in_view = self.visualRect(self.currentIndex()).intersects(self.viewport().rect())
        follow, self._chosen = in_view or chosen != self._chosen, chosen
        same_order = [(row.name, row.tall) for row in rows] == [(row.name, row.tall) for row in self.rows]
        self.rows, scrolled = rows, self.verticalScrollBar().value()
        with QSignalBlocker(self):
            if not same_order:
                self.clear()
                for row in rows:
                    item = QListWidgetItem(row.title, self)
                    if not row.name:
                        item.setFlags(Qt.ItemFlag.NoItemFlags)
                self.doItemsLayout()
                self.verticalScrollBar().setValue(scrolled)
            for place, row in enumerate(rows):
                state = row.is_fold and ("expanded" if row.unfolded else "collapsed")
                said = ", ".join(filter(None, (row.title, row.badge, row.summary, state or "")))
                self.item(place).setData(Role.AccessibleTextRole, said)
                if row.name and row.name == current and self.currentRow() != place:
                    self.setCurrentRow(place)
        if not follow:  # The user has scrolled away from it.
            self.verticalScrollBar().setValue(scrolled)
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        fold, key = self._current_fold(), Qt.Key
        arrow = key.Key_Left if fold and fold.unfolded else key.Key_Right
        if fold and event.key() in (key.Key_Return, key.Key_Enter, key.Key_Space, arrow):
            self._toggle(fold)
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = self.indexAt(event.position().toPoint()).row()
        if place >= 0 and self.rows[place].is_fold:
            self._toggle(self.rows[place])
        else:
            super().mousePressEvent(event)

    def _current_fold(self) -> Row | None:
        place = self.currentRow()
        return self.rows[place] if place >= 0 and self.rows[place].is_fold else None

    def _toggle(self, fold: Row) -> None:
        self.toggled.emit(fold.name)
        if not fold.unfolded:  # What it held may lie below the list's edge.
            place = [row.name for row in self.rows].index(fold.name)
            self.scrollToItem(self.item(min(place + _GLIMPSE, self.count() - 1)))

    def _pick(self, place: int) -> None:
        if place >= 0 and self.rows[place].name and not self.rows[place].is_fold:
            self.picked.emit(self.rows[place].name)


class _Painter(QStyledItemDelegate):
    """Draws the rows."""

    def __init__(self, theme: Theme, view: ModelList) -> None:
        super().__init__(view)
        self._theme, self._view = theme, view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        row = self._view.rows[index.row()]
        return QSize(1, self._theme.px(26 if not row.name else 32 if row.is_fold else 62 if row.tall else 46))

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
        if row.is_fold:
            arrow = QRect(inside.right() - px(14), inside.top(), px(14), inside.height())
            theme.icon("down" if row.unfolded else "next").paint(painter, arrow)
            write(row.title, inside.adjusted(0, 0, -px(20), 0), "muted", "small", bold=True)
        elif row.name:
            top, bottom = QRect(inside.topLeft(), QSize(inside.width(), px(18))), inside.adjusted(0, px(18), 0, 0)
            taken = write(row.badge, top, row.ink, "small", bold=row.ink == "accent", side=Align.AlignRight)
            write(row.title, top.adjusted(0, 0, -taken - px(8), 0), "text", "body", bold=selected)
            if row.tall:
                painter.setFont(theme.font("small"))
                painter.setPen(theme.colour("muted"))
                painter.drawText(bottom.adjusted(0, px(1), 0, 0), Qt.TextFlag.TextWordWrap, row.summary)
            else:
                write(row.summary, bottom, "muted", "small", bold=False)
        else:
            write(row.title, inside.adjusted(0, 0, 0, px(4)), "muted", "small", bold=True)
        painter.restore()
