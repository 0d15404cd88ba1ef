"""A flowing field of token chips. Only the rows in view are painted, and only what changed is laid out again."""

from bisect import bisect_left
from typing import Literal, NamedTuple

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip

from tokenglass.text.pieces import piece_label
from tokenglass.ui.widgets.controls import plain_tooltip, steady_scroll_bar, styled
from tokenglass.ui.widgets.theme import Theme

Section = Literal["prompt", "reply", "typing"]


class Chip(NamedTuple):
    section: Section
    id: int
    piece: bytes
    special: bool = False


class ChipField(QAbstractScrollArea):
    """Tokens drawn as chips, in rows.

    Each section starts a row with its name, so that colour is not all that tells them apart.
    """

    clicked = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        styled(self, "bare")
        self.setAccessibleName("The tokens of the context")
        steady_scroll_bar(self)
        self.viewport().setAutoFillBackground(False)
        self._theme = theme
        self.chips: list[Chip] = []
        self.marked: int | None = None
        self._places: list[tuple[int, int, int]] = []  # Row, left edge and width.
        self._widths: dict[tuple[int, bytes], int] = {}
        theme.changed.connect(self._measure)
        self._measure()

    def replace_from(self, start: int, chips: list[Chip], *, reveal: bool = False) -> None:
        """Keep the first `start` chips and put these after them. The view follows if it was at the end."""
        bar = self.verticalScrollBar()
        following = reveal or bar.value() >= bar.maximum()
        self.chips[start:] = chips
        self._flow(start)
        if following:
            bar.setValue(bar.maximum())

    def mark(self, index: int | None) -> None:
        if index != self.marked:
            self.marked = index
            self._reveal_mark()
            self.viewport().update()

    def chip_rect(self, index: int) -> QRect:
        row, left, width = self._places[index]
        return QRect(left, row * self._pitch - self.verticalScrollBar().value() + 1, width, self._pitch - self._gap)

    def minimumSizeHint(self) -> QSize:
        return QSize(self._theme.px(120), self._pitch)

    def _reveal_mark(self) -> None:
        if self.marked is not None and self.marked < len(self.chips):
            bar, top = self.verticalScrollBar(), self._places[self.marked][0] * self._pitch
            bar.setValue(min(max(bar.value(), top + self._pitch - self.viewport().height()), top))

    def _measure(self) -> None:
        theme = self._theme
        self._mono, self._small = theme.font("small", mono=True), theme.font("small")
        self._metrics = QFontMetrics(self._mono), QFontMetrics(self._small)
        self._pad, self._gap, self._pitch = theme.px(5), theme.px(4), theme.px(24)
        self._widths.clear()
        self._flow(0)

    def _width(self, chip: Chip) -> int:
        key = chip.id, chip.piece
        if key not in self._widths:
            text, number = self._metrics
            self._widths[key] = text.horizontalAdvance(piece_label(chip.piece)) + number.horizontalAdvance(str(chip.id))
        return self._widths[key] + 3 * self._pad

    def _flow(self, start: int) -> None:
        del self._places[start:]
        room = self.viewport().width() - 2
        row, left, width = self._places[-1] if self._places else (-1, 0, 0)
        for index in range(start, len(self.chips)):
            left, width = left + width + self._gap, min(self._width(self.chips[index]), room)
            if self._opens_section(index):
                row, left = row + 1, self._theme.px(52)
            elif left + width > room:
                row, left = row + 1, 1
            self._places.append((row, left, width))
        bar = self.verticalScrollBar()
        bar.setRange(0, max((row + 1) * self._pitch - self.viewport().height(), 0))
        bar.setPageStep(self.viewport().height())
        bar.setSingleStep(self._pitch)
        self.viewport().update()

    def _opens_section(self, index: int) -> bool:
        return index == 0 or self.chips[index].section != self.chips[index - 1].section

    def _in_view(self) -> range:
        top = self.verticalScrollBar().value()
        rows = top // self._pitch, (top + self.viewport().height()) // self._pitch + 1
        return range(*(bisect_left(self._places, (row,)) for row in rows))

    def _at(self, point: QPoint) -> int | None:
        return next((index for index in self._in_view() if self.chip_rect(index).contains(point)), None)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index in self._in_view():
                self._paint_chip(painter, index)

    def _paint_chip(self, painter: QPainter, index: int) -> None:
        colour, chip, rect = self._theme.colour, self.chips[index], self.chip_rect(index)
        kind = "special" if chip.special else "reply" if chip.section == "reply" else "prompt"
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour(f"{kind}_fill"))
        if index == self.marked:
            painter.setPen(QPen(colour("text"), 1.5))
            painter.setBrush(colour("highlight"))
            kind = "text"
        elif chip.section == "typing":
            painter.setPen(QPen(colour("faint"), 1, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(QRectF(rect).adjusted(0.5, 0.5, -0.5, -0.5), self._gap, self._gap)
        inside, middle = rect.adjusted(self._pad, 0, -self._pad, 0), Qt.AlignmentFlag.AlignVCenter
        painter.setFont(self._mono)
        painter.setPen(colour(kind))
        painter.drawText(inside, middle | Qt.AlignmentFlag.AlignLeft, piece_label(chip.piece))
        painter.setFont(self._small)
        painter.setPen(colour("text" if index == self.marked else "muted"))
        painter.drawText(inside, middle | Qt.AlignmentFlag.AlignRight, str(chip.id))
        if self._opens_section(index):
            painter.setPen(colour("muted"))
            painter.drawText(QRect(0, rect.top(), rect.left(), rect.height()), middle, chip.section.capitalize())

    def resizeEvent(self, event: QResizeEvent) -> None:
        start = 0 if event.size().width() != event.oldSize().width() else len(self.chips)
        self.replace_from(start, self.chips[start:])
        self._reveal_mark()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (index := self._at(event.position().toPoint())) is not None:
            self.clicked.emit(index)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self._at(event.pos())) is not None:
            chip = self.chips[index]
            place = "" if chip.section == "typing" else f", position {index:,}"
            tip = f"ID {chip.id}{place}{', a special token' * chip.special}\nBytes: {chip.piece.hex(' ').upper()}"
            QToolTip.showText(event.globalPos(), plain_tooltip(tip), self)
            return True
        return super().viewportEvent(event)
