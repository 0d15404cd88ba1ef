"""What painted charts have in common: their figures for a screen reader, tooltips, and the keyboard's ring."""

from collections.abc import Iterable
from itertools import islice

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from tokenglass.ui.widgets.controls import LEFT, plain_tooltip
from tokenglass.ui.widgets.theme import Theme

ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
MOST_LINES = 100


def describe(chart: QWidget, lines: Iterable[str]) -> None:
    """Give a screen reader a chart's figures. Every painted chart calls this when they change.

    Only the first `MOST_LINES` are drawn from `lines`, which keeps it cheap enough for a running reply. So what matters
    most comes first.
    """
    said = list(islice(lines, MOST_LINES + 1))
    if len(said) > MOST_LINES:
        said[-1] = "The rest is left out."
    chart.setAccessibleDescription("\n".join(said))


class Chart(QWidget):
    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__()
        self.theme = theme
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        theme.changed.connect(self.updateGeometry)

    def paint(self, painter: QPainter) -> None:
        raise NotImplementedError

    def tip(self, point: QPoint) -> str:
        raise NotImplementedError

    def write(
        self, painter: QPainter, rect: QRect | QRectF, text: str, colour: str = "text", align: Qt.AlignmentFlag = LEFT
    ) -> None:
        painter.setPen(self.theme.colour(colour))
        fitted = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(rect.width()))
        painter.drawText(QRectF(rect), align, fitted)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setFont(self.theme.font("small"))
            self.paint(painter)
            draw_focus(self, painter, self.rect(), self.theme)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            show_tip(self, event, self.tip(event.pos()))
            return True
        return super().event(event)


def show_tip(widget: QWidget, event: QHelpEvent, text: str) -> None:
    QToolTip.showText(event.globalPos(), plain_tooltip(text) if text else "", widget)


def draw_focus(widget: QWidget, painter: QPainter, rect: QRect, theme: Theme) -> None:
    if widget.hasFocus() and widget.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange):
        painter.setPen(theme.colour("accent"))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(rect.adjusted(0, 0, -1, -1))
