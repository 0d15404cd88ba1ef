"""A flowing field of token chips. Only what changed is laid out again."""

from typing import Literal, NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QFontMetrics, QMouseEvent, QPainter, QPen, QResizeEvent

from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.chart import MOST_LINES, describe
from tokenglass.ui.panels.token_rows import TokenRows
from tokenglass.ui.widgets.theme import Theme

Section = Literal["prompt", "reply", "typing"]


class Chip(NamedTuple):
    section: Section
    id: int
    piece: bytes
    special: bool = False


class ChipField(TokenRows):
    """Tokens drawn as chips, in rows.

    Each section starts a row with its name, so that colour is not all that tells them apart.
    """

    clicked = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "The tokens of the context")
        self.chips: list[Chip] = []
        self.marked: int | None = None
        self._widths: dict[tuple[int, bytes], int] = {}
        theme.changed.connect(self._measure)
        self._measure()

    def replace_from(self, start: int, chips: list[Chip], *, reveal: bool = False) -> None:
        """Keep the first `start` chips and put these after them. The view follows if it was at the end."""
        bar = self.verticalScrollBar()
        following = reveal or bar.value() >= bar.maximum()
        self.chips[start:] = chips
        self._flow(start)
        self._describe()
        if following:
            bar.setValue(bar.maximum())

    def mark(self, index: int | None) -> None:
        if index != self.marked:
            self.marked = index
            self._reveal_mark()
            self._describe()
            self.viewport().update()

    def tip(self, index: int) -> str:
        chip = self.chips[index]
        place = "" if chip.section == "typing" else f", position {index:,}"
        return f"ID {chip.id}{place}{', a special token' * chip.special}\nBytes: {chip.piece.hex(' ').upper()}"

    def _describe(self) -> None:
        """The tokens that lead up to the marked one, or else to the end."""
        end = len(self.chips) if self.marked is None else self.marked + 1
        chips = self.chips[max(end - MOST_LINES, 0) : end]
        describe(self, (f"{piece_label(chip.piece)}, ID {chip.id}" for chip in chips))

    def _reveal_mark(self) -> None:
        if self.marked is not None and self.marked < len(self.chips):
            self.reveal(self.marked)

    def _measure(self) -> None:
        theme = self.theme
        self._mono, self._small = theme.font("small", mono=True), theme.font("small")
        self._metrics = QFontMetrics(self._mono), QFontMetrics(self._small)
        self._pad, self._gap = theme.px(5), theme.px(4)
        self._widths.clear()
        self._flow(0)

    def _width(self, chip: Chip) -> int:
        key = chip.id, chip.piece
        if key not in self._widths:
            text, number = self._metrics
            self._widths[key] = text.horizontalAdvance(piece_label(chip.piece)) + number.horizontalAdvance(str(chip.id))
        return self._widths[key] + 3 * self._pad

    def _flow(self, start: int) -> None:
        del self.places[start:]
        room = self.viewport().width() - 2
        row, left, width = self.places[-1] if self.places else (-1, 0, 0)
        for index in range(start, len(self.chips)):
            left, width = left + width + self._gap, min(self._width(self.chips[index]), room)
            if self._opens_section(index):
                row, left = row + 1, self.theme.px(52)
            elif left + width > room:
                row, left = row + 1, 1
            self.places.append((row, left, width))
        self.fit_scroll_bar()

    def _opens_section(self, index: int) -> bool:
        return index == 0 or self.chips[index].section != self.chips[index - 1].section

    def paint_token(self, painter: QPainter, index: int) -> None:
        colour, chip, rect = self.theme.colour, self.chips[index], self.token_rect(index)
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
        if (
            event.button() == Qt.MouseButton.LeftButton
            and (index := self.token_at(event.position().toPoint())) is not None
        ):
            self.clicked.emit(index)
