"""Two lists of tokens side by side, with every bar on the same scale."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.ui.panels.chart import describe
from tokenglass.ui.widgets.controls import LEFT, RIGHT, fitted
from tokenglass.ui.widgets.theme import Theme

_ROW, _NAME, _PERCENT, _GAP = 22, 112, 56, 32
_ROOMY = 520


@dataclass(frozen=True)
class Line:
    """A token with its bar and figures. A line that sums up others has a `name` that is no token."""

    name: str
    p: float
    figures: tuple[str, str]
    token: bool = True


@dataclass(frozen=True)
class Column:
    """One side of a comparison, token by token. `totals` are pairs of a name and a figure, set under a rule."""

    title: str
    headings: tuple[str, str]
    lines: tuple[Line, ...]
    totals: tuple[tuple[str, str], ...]


class TokenColumns(QWidget):
    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__()
        self._theme = theme
        self.columns: tuple[Column, ...] = ()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_columns(self, first: Column, second: Column) -> None:
        self.columns = first, second
        describe(self, map(_spoken, self.columns))
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        rows = self._totals_row() + max((len(column.totals) for column in self.columns), default=0)
        return QSize(self._theme.px(400), self._theme.px(_ROW) * rows + self._theme.px(8))

    def paintEvent(self, event: QPaintEvent) -> None:
        gap = self._theme.px(_GAP)
        width = (self.width() - gap) / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.width() // 2, 0, 1, self.height(), self._theme.colour("border"))
            for side, column in enumerate(self.columns):
                first_row = QRectF(side * (width + gap), 0, width, self._theme.px(_ROW))
                self._paint_column(painter, column, first_row, QRectF(event.rect()))

    @property
    def _longest_name(self) -> int:
        """The bars start after it, at the same place in both columns, so that they share a scale."""
        metrics = QFontMetrics(self._theme.font("small", mono=True))
        lines = (line for column in self.columns for line in column.lines)
        return max(metrics.horizontalAdvance(line.name if line.token else line.name.split()[-1]) for line in lines)

    @property
    def _headings(self) -> tuple[str, str]:
        """In a narrow chart the tokens need the room, and the second heading keeps only its first word."""
        first, second = self.columns[0].headings
        return first, second if self.width() >= self._theme.px(_ROOMY) else second.split()[0]

    @property
    def _last_width(self) -> int:
        """Of the last figure, which is as wide as a rank or as its heading."""
        metrics = QFontMetrics(self._theme.font("small"))
        return max(map(metrics.horizontalAdvance, ("100,000", self._headings[1]))) + self._theme.px(10)

    def _totals_row(self) -> int:
        """The totals are level with each other, whatever the lists' lengths."""
        return 2 + max((len(column.lines) for column in self.columns), default=0)

    def _paint_column(self, painter: QPainter, column: Column, first_row: QRectF, exposed: QRectF) -> None:
        theme, px = self._theme, self._theme.px

        def place(index: int) -> QRectF:
            return first_row.translated(0, index * first_row.height())

        painter.setFont(theme.font(bold=True))
        painter.setPen(theme.colour("text"))
        title = painter.fontMetrics().elidedText(column.title, Qt.TextElideMode.ElideMiddle, int(first_row.width()))
        painter.drawText(first_row, LEFT, title)
        painter.setFont(theme.font("small"))
        painter.setPen(theme.colour("muted"))
        painter.drawText(place(1), LEFT, "token")
        self._paint_figures(painter, place(1), self._headings, "model")
        names = min(self._longest_name, px(_NAME)) + px(8)
        for index, line in enumerate(column.lines, 2):
            if place(index).intersects(exposed):
                self._paint_line(painter, line, place(index), names)
        rule = place(self._totals_row())
        painter.fillRect(QRectF(rule.left(), rule.top() + px(4), rule.width(), 1), theme.colour("border"))
        for index, (name, figure) in enumerate(column.totals):
            rect = place(self._totals_row() + index).translated(0, px(8))
            painter.setFont(theme.font("small", bold=index == 0))
            painter.setPen(theme.colour("muted" if index else "text"))
            metrics = painter.fontMetrics()
            room = int(rect.width()) - metrics.horizontalAdvance(figure) - px(8)
            painter.drawText(rect, LEFT, fitted(metrics, [name, name.partition(":")[0]], room))
            painter.drawText(rect, RIGHT, figure)

    def _paint_line(self, painter: QPainter, line: Line, rect: QRectF, names: float) -> None:
        theme, px = self._theme, self._theme.px
        room = rect.width() - self._last_width - px(_PERCENT)
        start = min(names, room - px(8))
        span = room - start
        track = QRectF(rect.left() + start, rect.center().y() - px(4), span, px(8))
        painter.setPen(Qt.PenStyle.NoPen)
        for ink, share in (("raised", 1), ("model", line.p)):
            painter.setBrush(theme.colour(ink))
            painter.drawRoundedRect(QRectF(track.left(), track.top(), max(span * share, 1), track.height()), 2, 2)
        painter.setFont(theme.font("small", mono=line.token))
        painter.setPen(theme.colour("text" if line.token else "muted"))
        name = painter.fontMetrics().elidedText(line.name, Qt.TextElideMode.ElideMiddle, int(start) - px(4))
        if not line.token:  # Its count goes whole, since a part of a number misleads.
            name = fitted(painter.fontMetrics(), [line.name, line.name.split()[-1]], int(start) - px(4))
        painter.drawText(rect, LEFT, name)
        painter.setFont(theme.font("small"))
        self._paint_figures(painter, rect, line.figures, "text" if line.token else "muted")

    def _paint_figures(self, painter: QPainter, rect: QRectF, figures: tuple[str, str], ink: str) -> None:
        painter.setPen(self._theme.colour(ink))
        painter.drawText(rect.adjusted(0, 0, -self._last_width, 0), RIGHT, figures[0])
        painter.setPen(self._theme.colour("muted"))
        painter.drawText(rect, RIGHT, figures[1])


def _spoken(column: Column) -> str:
    lines = (f"{line.name} {line.figures[0]}, {column.headings[1]} {line.figures[1]}" for line in column.lines)
    return "; ".join([column.title, *lines, *map(" ".join, column.totals)])
