"""Time per token and cache size against the length of the context, as two small plots."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.insight.cost import Cost
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.widgets.theme import Theme

Align = Qt.AlignmentFlag


class CostChart(QWidget):
    """Two plots: the time for a token, and the size of the cache.

    Both plots start at zero, so that a small rise looks small.
    """

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.costs: Sequence[Cost] = ()
        self.setAccessibleName("Time per token and cache size against length")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        theme.changed.connect(self.updateGeometry)

    def show_costs(self, costs: Sequence[Cost]) -> None:
        self.costs = costs
        self.setAccessibleDescription(
            "; ".join(f"{c.length}: {c.seconds * 1000:.1f} ms, {c.cache_bytes / 2**20:.1f} MiB" for c in costs)
        )
        self.update()

    def table(self) -> Table:
        yield "tokens", "seconds_per_token", "cache_bytes"
        yield from ((cost.length, cost.seconds, cost.cache_bytes) for cost in self.costs)

    def sizeHint(self) -> QSize:
        return QSize(self._theme.px(220), self._theme.px(176))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.costs:
            return
        line = self._theme.px(16)
        half = (self.height() - 2 * line) / 2
        plots = (
            ("Time per token, ms", [cost.seconds * 1000 for cost in self.costs]),
            ("Cache, MiB", [cost.cache_bytes / 2**20 for cost in self.costs]),
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self._theme.font("small"))
            for place, (title, values) in enumerate(plots):
                self._plot(painter, QRectF(0, place * half, self.width(), half - line / 4), title, values)
            painter.setPen(self._theme.colour("muted"))
            for cost in self.costs:
                self._centre(painter, self._x(cost), 2 * half - line / 4, f"{cost.length:,}")
            self._centre(painter, self.width() / 2, self.height() - line * 1.25, "tokens in the context")

    def _plot(self, painter: QPainter, area: QRectF, title: str, values: Sequence[float]) -> None:
        theme, line = self._theme, self._theme.px(16)
        painter.setPen(theme.colour("muted"))
        painter.drawText(area, Align.AlignLeft | Align.AlignTop, title)
        painter.setPen(theme.colour("border"))
        painter.drawLine(area.bottomLeft(), area.bottomRight())
        scale = (area.height() - 2.25 * line) / (max(values) or 1)
        points = [QPointF(self._x(c), area.bottom() - v * scale) for c, v in zip(self.costs, values, strict=True)]
        painter.setPen(QPen(theme.colour("accent"), theme.px(1.5)))
        painter.setBrush(theme.colour("accent"))
        painter.drawPolyline(points)
        for point in points:
            painter.drawEllipse(point, theme.px(2), theme.px(2))
        painter.setPen(theme.colour("text"))
        for point, value in zip(points, values, strict=True):
            self._centre(painter, point.x(), point.y() - line * 1.2, f"{value:.1f}" if value < 100 else f"{value:.0f}")

    def _x(self, cost: Cost) -> float:
        margin = self._theme.px(16)
        return margin + (self.width() - 2 * margin) * cost.length / self.costs[-1].length

    def _centre(self, painter: QPainter, x: float, top: float, text: str) -> None:
        painter.drawText(QRectF(x - self.width(), top, 2 * self.width(), self._theme.px(16)), Align.AlignCenter, text)
