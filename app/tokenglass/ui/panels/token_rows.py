"""A scrolling area in which tokens flow like text. Only the rows in view are painted."""

from bisect import bisect_left

from PySide6.QtCore import QEvent, QPoint, QRect, QSize
from PySide6.QtGui import QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractScrollArea

from tokenglass.ui.panels.chart import draw_focus, show_tip
from tokenglass.ui.widgets.controls import steady_scroll_bar, styled
from tokenglass.ui.widgets.theme import Theme

MARGIN = 2
"""Room for a token's outline."""


class TokenRows(QAbstractScrollArea):
    """A subclass gives each token a row, a left edge and a width in `places`, and then calls `fit_scroll_bar`."""

    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__()
        styled(self, "bare")
        steady_scroll_bar(self)
        self.setAccessibleName(name)
        self.viewport().setAutoFillBackground(False)
        self.theme = theme
        self.places: list[tuple[int, int, int]] = []

    @property
    def pitch(self) -> int:
        return self.theme.px(24)

    @property
    def content_height(self) -> int:
        return (self.places[-1][0] + 1) * self.pitch if self.places else 0

    def paint_token(self, painter: QPainter, index: int) -> None:
        raise NotImplementedError

    def tip(self, index: int) -> str:
        return ""

    def token_rect(self, index: int) -> QRect:
        row, left, width = self.places[index]
        top = MARGIN + row * self.pitch - self.verticalScrollBar().value()
        return QRect(left, top, width, self.pitch - self.theme.px(4))

    def token_at(self, point: QPoint) -> int | None:
        return next((index for index in self._in_view() if self.token_rect(index).contains(point)), None)

    def fit_scroll_bar(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(self.content_height - height, 0))
        bar.setPageStep(height)
        bar.setSingleStep(self.pitch)
        self.viewport().update()

    def reveal(self, index: int) -> None:
        """Scroll no further than it takes to see this token."""
        bar, top = self.verticalScrollBar(), self.places[index][0] * self.pitch
        bar.setValue(min(max(bar.value(), top + self.pitch - self.viewport().height()), top))

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(120), self.pitch)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            draw_focus(self, painter, self.viewport().rect(), self.theme)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index in self._in_view():
                self.paint_token(painter, index)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            index = self.token_at(event.pos())
            show_tip(self, event, "" if index is None else self.tip(index))
            return True
        return super().viewportEvent(event)

    def _in_view(self) -> range:
        top = self.verticalScrollBar().value()
        rows = top // self.pitch, (top + self.viewport().height()) // self.pitch + 1
        return range(*(bisect_left(self.places, (row,)) for row in rows))
