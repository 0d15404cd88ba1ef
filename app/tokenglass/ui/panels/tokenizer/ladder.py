"""A replay as a ladder: one row for each merge, with every piece under the characters that it is made of."""

from itertools import accumulate, pairwise

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QFontMetrics, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from tokenglass.insight.merges import MergeTrace
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.chart import describe
from tokenglass.ui.panels.tokenizer.tiles import Look, Tile, paint_tile
from tokenglass.ui.widgets.controls import RIGHT
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted

_GUTTER, _WIDEST_CELL = 56, 40
_LOW_ROW, _TALL_ROW = 19, 28


class Ladder(QWidget):
    """A word's pieces, with a row for each merge. Rows after `step` are drawn as outlines."""

    picked = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setAccessibleName("The pieces after each merge")
        self._theme = theme
        self._replay = MergeTrace((), (), (), 0)
        self._special = False
        self._labels: list[list[str]] = []
        self._edges: list[list[int]] = []  # For each row, the starting pieces that its pieces begin at.
        self._cells: list[int] = []
        self.step = 0
        theme.changed.connect(self._measure)

    def show_replay(self, trace_merges: MergeTrace, special: bool) -> None:
        self._replay, self._special = trace_merges, special
        self._labels = [[piece_label(piece) for piece in pieces] for pieces in trace_merges.steps()]
        self._edges = [list(range(len(trace_merges.start) + 1))]
        for merge in trace_merges.merges:
            edges = self._edges[-1]
            self._edges.append(edges[: merge.index + 1] + edges[merge.index + len(merge.parts) :])
        self._measure()

    def show_step(self, step: int) -> None:
        self.step = step
        rows = (f"After {counted(count, 'merge')}: {', '.join(self._labels[count])}" for count in range(step, -1, -1))
        describe(self, rows)
        self.update()

    def figure_height(self) -> int:
        return self._theme.px(_LOW_ROW) + (len(self._labels) + 1) * self._theme.px(_TALL_ROW)

    def row_top(self, step: int) -> int:
        return self._theme.px(_LOW_ROW) + step * self._pitch

    @property
    def _pitch(self) -> int:
        px = self._theme.px
        return min(max((self.height() - px(_LOW_ROW)) // (len(self._labels) + 1), px(_LOW_ROW)), px(_TALL_ROW))

    def _measure(self) -> None:
        if not self._labels:
            return
        px, metrics = self._theme.px, QFontMetrics(self._theme.font("small", mono=True))
        self._cells = [metrics.horizontalAdvance(text) + px(8) for text in self._labels[0]]
        for token, (first, end) in zip(self._replay.ids, pairwise(self._edges[-1]), strict=True):
            lack = metrics.horizontalAdvance(str(token)) + px(6) - sum(self._cells[first:end])
            self._cells[first] += max(lack, 0)
        self.setMinimumSize(px(_GUTTER) + sum(self._cells), (len(self._labels) + 2) * px(_LOW_ROW))
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        step = int(event.position().y() - self.row_top(0)) // self._pitch
        if 0 <= step < len(self._labels):
            self.picked.emit(step)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._labels:
            return
        theme, px, merges = self._theme, self._theme.px, self._replay.merges
        spare = (self.width() - px(_GUTTER) - sum(self._cells)) / len(self._cells)
        spare = min(spare, px(_WIDEST_CELL) - px(16))
        lefts = [round(left) for left in accumulate((cell + spare for cell in self._cells), initial=px(_GUTTER))]

        def rects(step: int, edges: list[int]) -> list[QRect]:
            top, height = self.row_top(step), self._pitch - px(3)
            return [
                QRect(lefts[first], top, lefts[end] - lefts[first] - px(2), height) for first, end in pairwise(edges)
            ]

        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_name(painter, 0, px(_LOW_ROW), "rank", "muted")
            for step, labels in enumerate(self._labels):
                if not event.rect().top() - self._pitch <= self.row_top(step) <= event.rect().bottom():
                    continue
                merge = merges[step - 1] if step else None
                name = "start" if merge is None else "whole" if merge.rank is None else f"{merge.rank:,}"
                ink = "faint" if step > self.step else "text" if step == self.step else "muted"
                self._paint_name(painter, self.row_top(step), self._pitch - px(3), name, ink)
                for index, rect in enumerate(rects(step, self._edges[step])):
                    look: Look = "later" if step > self.step else "special" if self._special else "plain"
                    made = merge is not None and index == merge.index and step <= self.step
                    if made and step < self.step:
                        self._paint_made(painter, rect, labels[index])
                    else:
                        paint_tile(painter, theme, rect, Tile(labels[index], look="new" if made else look))
            ink = "text" if self.step == len(merges) else "faint"
            self._paint_name(painter, self.row_top(len(self._labels)), self._pitch - px(3), "ID", ink)
            for token, rect in zip(self._replay.ids, rects(len(self._labels), self._edges[-1]), strict=True):
                painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, str(token))

    def _paint_name(self, painter: QPainter, top: int, height: int, name: str, ink: str) -> None:
        painter.setFont(self._theme.font("small", bold=ink == "text"))
        painter.setPen(self._theme.colour(ink))
        rect = QRect(0, top, self._theme.px(_GUTTER - 10), height)
        painter.drawText(rect, RIGHT, name)

    def _paint_made(self, painter: QPainter, rect: QRect, text: str) -> None:
        """An earlier row's new piece: tinted and bold, and quieter than the current one."""
        tint = self._theme.colour("highlight")
        tint.setAlphaF(0.6)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tint)
        painter.drawRoundedRect(rect, self._theme.px(4), self._theme.px(4))
        painter.setFont(self._theme.font("small", mono=True, bold=True))
        painter.setPen(self._theme.colour("text"))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
