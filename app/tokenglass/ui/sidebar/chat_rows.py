"""The rows of the sidebar: chats under the headings Pinned, Today, Yesterday and Earlier, and how they are painted."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import groupby
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QDateTime,
    QItemSelection,
    QLocale,
    QModelIndex,
    QPersistentModelIndex,
    QPointF,
    QRect,
    QRectF,
    Qt,
)
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPen
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from tokenglass.progress import counted
from tokenglass.storage.archive import ChatSummary
from tokenglass.ui.widgets.controls import plain_tooltip
from tokenglass.ui.widgets.theme import Theme

Index = QModelIndex | QPersistentModelIndex
Row = ChatSummary | str
"""A chat, or a heading."""

_TOP = QModelIndex()


def grouped(chats: Sequence[ChatSummary], today: date) -> list[Row]:
    """`chats` come newest first."""
    midnight, day_before = (datetime.combine(today - timedelta(days), time()).timestamp() for days in (0, 1))
    pinned = [chat for chat in chats if chat.pinned]
    rows: list[Row] = ["Pinned", *pinned] if pinned else []
    last = ""
    for chat in (chat for chat in chats if not chat.pinned):
        heading = "Today" if chat.updated >= midnight else "Yesterday" if chat.updated >= day_before else "Earlier"
        if heading != last:
            rows.append(last := heading)
        rows.append(chat)
    return rows


def shown_title(chat: ChatSummary) -> str:
    return _one_line(chat.title) or "Untitled"


def _one_line(text: str) -> str:
    return " ".join(text[:400].split())


def _facts(chat: ChatSummary) -> str:
    return f"{'Raw completion' if chat.raw else 'Chat'}, {counted(chat.messages, 'message')}"


class ChatRows(QAbstractListModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self.numbers: dict[str, int] = {}
        self.replying: str | None = None

    def replace(self, rows: list[Row]) -> bool:
        """Whether any row moved. While a reply streams none does, and the view keeps all of its state."""
        numbers = {row.id: number for number, row in enumerate(rows) if not isinstance(row, str)}
        if numbers == self.numbers:
            self.rows = rows
            if rows:
                self.dataChanged.emit(self.index(0), self.index(len(rows) - 1))
            return False
        self.beginResetModel()
        self.rows, self.numbers = rows, numbers
        self.endResetModel()
        return True

    def chat_at(self, number: int) -> ChatSummary | None:
        row = self.rows[number] if 0 <= number < len(self.rows) else ""
        return None if isinstance(row, str) else row

    def chats_in(self, selection: QItemSelection) -> list[ChatSummary]:
        spans = (selection.at(index) for index in range(selection.count()))
        numbers = sorted({number for span in spans for number in range(span.top(), span.bottom() + 1)})
        return [chat for number in numbers if (chat := self.chat_at(number))]

    def selection(self, chats: Sequence[ChatSummary]) -> QItemSelection:
        """The rows of those that are listed. Neighbours share a range, since Qt is slow with thousands."""
        selection = QItemSelection()
        numbers = sorted(self.numbers[chat.id] for chat in chats if chat.id in self.numbers)
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
            rows = [number for _, number in run]
            selection.select(self.index(rows[0]), self.index(rows[-1]))
        return selection

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def flags(self, index: Index) -> Qt.ItemFlag:
        if self.chat_at(index.row()):
            return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return Qt.ItemFlag.NoItemFlags

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()] if index.isValid() else ""
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole):
            return row if isinstance(row, str) else shown_title(row)
        if role == Qt.ItemDataRole.AccessibleDescriptionRole and not isinstance(row, str):
            return "Replying. " * (row.id == self.replying) + (_one_line(row.snippet) or _facts(row))
        if role == Qt.ItemDataRole.ToolTipRole and not isinstance(row, str):
            day = QLocale().toString(QDateTime.fromSecsSinceEpoch(int(row.updated)).date(), "d MMM yyyy")
            when = "Replying now" if row.id == self.replying else day
            lines = [shown_title(row), _one_line(row.snippet), f"{_facts(row)} · {when}"]
            return plain_tooltip("\n".join(filter(None, lines)))
        return None


class ChatPainter(QStyledItemDelegate):
    """Paints a row.

    The view tells it which chat is `open`, which row is `hovered`, the `query` that the rows match, and whether the
    user is `selecting` several.
    """

    def __init__(self, theme: Theme, rows: ChatRows, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme, self._rows = theme, rows
        self.open: str | None = None
        self.hovered = -1
        self.query = ""
        self.selecting = False

    def title_rect(self, rect: QRect) -> QRect:
        px = self._theme.px
        return QRect(rect.x(), rect.y() + px(1), rect.width(), px(28))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, px, row = self._theme, self._theme.px, self._rows.rows[index.row()]
        painter.save()
        painter.fillRect(option.rect, theme.colour("window"))  # Over the highlight that Qt gives a selected row.
        if isinstance(row, str):
            rect = option.rect.adjusted(px(8), option.rect.height() - px(22), 0, 0)
            self._text(painter, rect, row, theme.font("small", bold=True), "muted")
        else:
            self._chat(painter, option, row, hovered=index.row() == self.hovered)
        painter.restore()

    def _chat(self, painter: QPainter, option: QStyleOptionViewItem, chat: ChatSummary, *, hovered: bool) -> None:
        theme, px, is_open = self._theme, self._theme.px, chat.id == self.open
        focused = bool(option.state & QStyle.StateFlag.State_HasFocus)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(theme.colour("accent")) if focused else QPen(Qt.PenStyle.NoPen))
        selected = self.selecting and bool(option.state & QStyle.StateFlag.State_Selected)
        fill = theme.colour("hover" if is_open and not self.selecting else "raised" if hovered else "window")
        if selected:
            fill = QColor(theme.colour("accent"))
            fill.setAlphaF(0.16)
        painter.setBrush(fill)
        painter.drawRoundedRect(QRectF(option.rect).adjusted(0.5, 1.5, -0.5, -0.5), px(6), px(6))

        hovered = hovered and not self.selecting  # Then no button covers the row's end.
        rect = self.title_rect(option.rect).adjusted(px(8), 0, -px(28 if hovered else 8), 0)
        if selected:
            theme.icon("tick").paint(painter, QRect(rect.right() - px(14), rect.y(), px(14), rect.height()))
            rect.adjust(0, 0, -px(20), 0)
        if chat.id == self._rows.replying:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.colour("reply"))
            painter.drawEllipse(QPointF(rect.right() - px(5), QRectF(rect).center().y()), px(4), px(4))
            rect.adjust(0, 0, -px(16), 0)
        small = theme.font("small")
        if chat.raw and not hovered:
            width = QFontMetrics(small).horizontalAdvance("raw") + 2
            self._text(painter, rect.adjusted(rect.width() - width, 0, 0, 0), "raw", small, "muted")
            rect.adjust(0, 0, -width - px(8), 0)
        self._text(painter, rect, shown_title(chat), theme.font(bold=is_open), "text")
        if self.query:
            below = QRect(rect.x(), rect.y() + px(23), option.rect.width() - px(16), px(18))
            self._snippet(painter, below, _one_line(chat.snippet) or _facts(chat), small)

    def _snippet(self, painter: QPainter, rect: QRect, text: str, font: QFont) -> None:
        """The line is short, so it starts just before the match."""
        found = text.lower().find(self.query.split()[0].lower())
        if found > 12:
            word = text.find(" ", found - 12, found)
            text = "…" + text[word + 1 if word >= 0 else found - 4 :]
        self._text(painter, rect, text, font, "muted")

    def _text(self, painter: QPainter, rect: QRect, text: str, font: QFont, colour: str) -> None:
        painter.setFont(font)
        painter.setPen(self._theme.colour(colour))
        text = QFontMetrics(font).elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
        align = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignAbsolute | Qt.AlignmentFlag.AlignVCenter
        painter.drawText(rect, align, text)
