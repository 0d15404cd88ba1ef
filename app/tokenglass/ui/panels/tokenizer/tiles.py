"""Pieces of text as tiles that flow like the text itself."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPen, QResizeEvent

from tokenglass.insight.vocabulary import Token
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.chart import describe
from tokenglass.ui.panels.token_rows import TokenRows
from tokenglass.ui.widgets.theme import Theme

Look = Literal["plain", "special", "new", "later"]
LEGEND = "· is a space, ↵ a new line, and \\xF0 a byte that is only part of a character."


class Tile(NamedTuple):
    """A `joined` tile sits close to the one before it, as part of the same word."""

    text: str
    number: str = ""
    look: Look = "plain"
    joined: bool = False


def token_tile(token: Token) -> Tile:
    return Tile(piece_label(token.piece), str(token.id), "special" if token.special else "plain")


def paint_tile(painter: QPainter, theme: Theme, rect: QRect, tile: Tile) -> None:
    colour, pad = theme.colour, theme.px(5)
    ink = {"plain": "text", "special": "special", "new": "text", "later": "faint"}[tile.look]
    if tile.look == "later":
        painter.setPen(QPen(colour("border"), 1, Qt.PenStyle.DashLine))
        painter.setBrush(Qt.BrushStyle.NoBrush)
    else:
        painter.setPen(QPen(colour("text"), 1) if tile.look == "new" else Qt.PenStyle.NoPen)
        painter.setBrush(colour({"plain": "prompt_fill", "special": "special_fill", "new": "highlight"}[tile.look]))
    painter.drawRoundedRect(QRectF(rect).adjusted(0.5, 0.5, -0.5, -0.5), theme.px(4), theme.px(4))
    painter.setFont(theme.font("small", mono=True))
    painter.setPen(colour(ink))
    if not tile.number:
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, tile.text)
        return
    inside, middle = rect.adjusted(pad, 0, -pad, 0), Qt.AlignmentFlag.AlignVCenter
    painter.drawText(inside, middle | Qt.AlignmentFlag.AlignLeft, tile.text)
    painter.setFont(theme.font("small"))
    painter.setPen(colour("muted"))
    painter.drawText(inside, middle | Qt.AlignmentFlag.AlignRight, tile.number)


class TileField(TokenRows):
    """A text's tokens, drawn as tiles."""

    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__(theme, name)
        self.tiles: Sequence[Tile] = ()
        theme.changed.connect(self._flow)

    def show_tiles(self, tiles: Sequence[Tile]) -> None:
        self.tiles = tiles
        describe(self, (f"{tile.text}, ID {tile.number}" if tile.number else tile.text for tile in tiles))
        self._flow()

    def _flow(self) -> None:
        theme, room = self.theme, self.viewport().width()
        mono, small = QFontMetrics(theme.font("small", mono=True)), QFontMetrics(theme.font("small"))
        widths = {
            tile: mono.horizontalAdvance(tile.text)
            + (small.horizontalAdvance(tile.number) + 3 * theme.px(5) if tile.number else theme.px(7))
            for tile in set(self.tiles)
        }
        words: list[list[int]] = []
        for tile in self.tiles:
            if not (tile.joined and words):
                words.append([])
            words[-1].append(min(widths[tile], room))
        self.places = []
        row = left = 0
        gap = theme.px(4 if len(words) == len(self.tiles) else 9)
        seam = theme.px(2)
        for word in words:
            if left and left + sum(word) + seam * len(word) > room:
                row, left = row + 1, 0
            for width in word:
                if left and left + width > room:
                    row, left = row + 1, 0
                self.places.append((row, left, width))
                left += width + seam
            left += gap - seam
        self.fit_scroll_bar()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._flow()

    def paint_token(self, painter: QPainter, index: int) -> None:
        paint_tile(painter, self.theme, self.token_rect(index), self.tiles[index])
