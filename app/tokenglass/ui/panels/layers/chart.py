"""Plots with the model's depth along the bottom. They are stacked, and share one cursor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.ui.panels.chart import describe
from tokenglass.ui.widgets.controls import LEFT, RIGHT, announce
from tokenglass.ui.widgets.theme import Theme

DASHED = (2, 2)
_LINE, _AXIS, _LEAST_PLOT, _KEY = 20, 52, 104, 148
_FIGURE_HEIGHT = 440


@dataclass(frozen=True)
class Series:
    """One line of a chart.

    `ink` is one of the theme's colours. With `dashes`, Qt's pattern, it differs from others by more than colour.
    """

    name: str
    ink: str
    values: Sequence[float]
    dashes: Sequence[float] = ()
    width: float = 2


@dataclass(frozen=True)
class Plot:
    """Lines over the layers, with their axis.

    `ticks` run from the bottom to the top, and span the axis. `write` gives a value in words. In a `named` plot
    the legend is a grid, and each line has its name at its highest point, where there is room.
    """

    title: str
    series: tuple[Series, ...]
    ticks: dict[float, str]
    write: Callable[[float], str]
    logarithmic: bool = False
    named: bool = False

    def height_of(self, value: float) -> float:
        """From 0 at the bottom to 1 at the top."""
        marks = [next(iter(self.ticks)), next(reversed(self.ticks)), value]
        low, high, level = (math.log(max(mark, 1e-30)) for mark in marks) if self.logarithmic else marks
        return min(max((level - low) / (high - low), 0), 1)


class DepthChart(QWidget):
    """The pointer or the arrow keys move the cursor, and each plot writes its values there."""

    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__()
        self._theme = theme
        self.plots: tuple[Plot, ...] = ()
        self._layers = range(0)
        self.place = 0
        """The cursor, as an index into each series."""
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_plots(self, *plots: Plot, from_input: bool = False) -> None:
        """With `from_input`, each series starts with a value from before the first layer."""
        layers = range(-from_input, len(plots[0].series[0].values) - from_input)
        place = self.place if layers == self._layers else len(layers) - 1
        self.plots, self._layers = plots, layers
        self.updateGeometry()
        self._point_at(place)
        describe(self, [*(plot.title for plot in plots), *map(self._spoken, range(len(layers)))])

    def minimumSizeHint(self) -> QSize:
        heights = (_LEAST_PLOT + _LINE * len(plot.series) * plot.named for plot in self.plots)
        return QSize(self._theme.px(240), self._theme.px(sum(heights) + 2 * _LINE))

    def figure_height(self) -> int:
        return self._theme.px(_FIGURE_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.plots:
            return
        px = self._theme.px
        height = (self.height() - px(2 * _LINE)) / len(self.plots)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, plot in enumerate(self.plots):
                top = index * height + (px(12) if index else 0)
                below = self._paint_heading(painter, plot, top)
                self._paint_plot(painter, plot, below + px(10), (index + 1) * height - px(4))
            self._paint_depths(painter, self.height() - px(2 * _LINE))

    def _paint_heading(self, painter: QPainter, plot: Plot, top: float) -> float:
        """Gives its lower edge."""
        theme, px = self._theme, self._theme.px
        painter.setPen(theme.colour("text"))
        painter.setFont(theme.font("small", bold=True))
        title = painter.fontMetrics().elidedText(plot.title, Qt.TextElideMode.ElideRight, self.width())
        painter.drawText(QRectF(0, top, self.width(), px(_LINE)), LEFT, title)
        painter.setFont(theme.font("small"))
        line = QRectF(0, top + px(_LINE), self.width(), px(_LINE))

        def write(text: str, ink: str) -> None:
            painter.setPen(theme.colour(ink))
            painter.drawText(line, LEFT, text)
            line.setLeft(line.left() + painter.fontMetrics().horizontalAdvance(text) + px(10))

        write(f"{self._where(self.place)}:", "muted")
        if plot.named:
            return self._paint_legend(painter, plot, line.top())
        for series in plot.series:
            if len(plot.series) > 1:
                self._paint_key(painter, series, line)
            write(f"{series.name} {plot.write(series.values[self.place])}", "text")
        return line.bottom()

    def _paint_legend(self, painter: QPainter, plot: Plot, top: float) -> float:
        """In cells of one width, so that nothing moves as the values change. Gives its lower edge."""
        px, metrics = self._theme.px, painter.fontMetrics()
        left = metrics.horizontalAdvance("Layer 00:") + px(10)
        columns = max((self.width() - left) // px(_KEY), 1)
        width = min((self.width() - left) / columns, px(1.5 * _KEY))
        for index, series in enumerate(plot.series):
            cell = QRectF(left + index % columns * width, top + index // columns * px(_LINE), width, px(_LINE))
            self._paint_key(painter, series, cell)
            value = f" {plot.write(series.values[self.place])}"
            room = int(cell.width()) - metrics.horizontalAdvance(value) - px(6)
            painter.setPen(self._theme.colour("text"))
            painter.drawText(cell, LEFT, metrics.elidedText(series.name, Qt.TextElideMode.ElideMiddle, room) + value)
        return cell.bottom()

    def _paint_key(self, painter: QPainter, series: Series, line: QRectF) -> None:
        """A sample of the line, at the left of `line`, which is shortened by it."""
        start = QPointF(line.left(), line.center().y())
        painter.setPen(self._pen(series))
        painter.drawLine(start, start + QPointF(self._theme.px(20), 0))
        line.setLeft(line.left() + self._theme.px(26))

    def _paint_plot(self, painter: QPainter, plot: Plot, top: float, bottom: float) -> None:
        theme, px = self._theme, self._theme.px

        def y(value: float) -> float:
            return bottom - plot.height_of(value) * (bottom - top)

        every = math.ceil(px(15) * (len(plot.ticks) - 1) / max(bottom - top, 1))
        for index, (value, text) in enumerate(reversed(plot.ticks.items())):
            level = round(y(value)) + 0.5
            painter.setPen(theme.colour("border"))
            painter.drawLine(QPointF(px(_AXIS), level), QPointF(self.width(), level))
            if index % every == 0:
                painter.setPen(theme.colour("muted"))
                painter.drawText(QRectF(0, level - px(8), px(_AXIS - 6), px(16)), RIGHT, text)
        x = self._x(self.place)
        painter.setPen(QPen(theme.colour("accent"), 2) if self.hasFocus() else QPen(theme.colour("faint"), 1))
        painter.drawLine(QPointF(x, top), QPointF(x, bottom))
        lines = [[QPointF(self._x(place), y(value)) for place, value in enumerate(s.values)] for s in plot.series]
        for series, points in reversed(list(zip(plot.series, lines, strict=True))):  # The first lies on top.
            painter.setPen(self._pen(series))
            painter.drawPolyline(QPolygonF(points))
            painter.setPen(QPen(theme.colour("surface"), 1.5))
            painter.setBrush(theme.colour(series.ink))
            painter.drawEllipse(points[self.place], px(4.5), px(4.5))
        if plot.named:
            self._paint_names(painter, plot, lines, QPointF(px(_AXIS), top - px(10)))

    def _paint_names(self, painter: QPainter, plot: Plot, lines: list[list[QPointF]], corner: QPointF) -> None:
        """None lies above `corner`, or to its left."""
        theme, px = self._theme, self._theme.px
        painter.setFont(theme.font("small", bold=True))
        taken: list[QRectF] = []
        for series, points in zip(plot.series, lines, strict=True):
            peak = min(points, key=QPointF.y)
            name = painter.fontMetrics().elidedText(series.name, Qt.TextElideMode.ElideMiddle, px(_KEY))
            box = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(name) + px(4), px(16))
            box.moveBottomRight(peak - QPointF(px(4), px(2)))
            box.moveTopLeft(QPointF(max(box.left(), corner.x()), max(box.top(), corner.y())))
            if not any(box.intersects(other) for other in taken):
                taken.append(box)
                backing = theme.colour("surface")
                backing.setAlphaF(0.85)
                painter.fillRect(box, backing)
                painter.setPen(theme.colour(series.ink))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, name)

    def _paint_depths(self, painter: QPainter, top: float) -> None:
        px, layers = self._theme.px, self._layers
        painter.setFont(self._theme.font("small"))
        painter.setPen(self._theme.colour("muted"))
        free = -math.inf
        last = self._x(len(layers) - 1)
        for place, layer in enumerate(layers):
            x = self._x(place)
            if place == len(layers) - 1 or ((layer < 0 or layer % 4 == 0) and free <= x <= last - px(22)):
                text = "input" if layer < 0 else str(layer)
                painter.drawText(QRectF(x - px(24), top, px(48), px(_LINE)), Qt.AlignmentFlag.AlignCenter, text)
                free = x + px(30)
        name = QRectF(px(_AXIS), top + px(_LINE - 2), self.width() - px(_AXIS), px(_LINE))
        painter.drawText(name, Qt.AlignmentFlag.AlignCenter, "layer, from first to last →")

    def _pen(self, series: Series) -> QPen:
        pen = QPen(self._theme.colour(series.ink), self._theme.zoom * series.width)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        if series.dashes:
            pen.setDashPattern(list(series.dashes))
        return pen

    def _x(self, place: int) -> float:
        left, right = self._theme.px(_AXIS + 8), self.width() - self._theme.px(10)
        return left + (right - left) * place / max(len(self._layers) - 1, 1)

    def _where(self, place: int) -> str:
        layer = self._layers[place]
        return "At the input" if layer < 0 else f"Layer {layer}"

    def _spoken(self, place: int) -> str:
        readings = (", ".join(f"{s.name} {plot.write(s.values[place])}" for s in plot.series) for plot in self.plots)
        return f"{self._where(place)}: {'; '.join(readings)}"

    def _point_at(self, place: int) -> None:
        if self.plots:
            self.place = min(max(place, 0), len(self._layers) - 1)
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point_at(round((event.position().x() - self._x(0)) / (self._x(1) - self._x(0))))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        places: dict[int, int] = {
            Qt.Key.Key_Left: self.place - 1,
            Qt.Key.Key_Right: self.place + 1,
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: len(self._layers),
        }
        if self.plots and event.key() in places:
            self._point_at(places[event.key()])
            announce(self, self._spoken(self.place))
        else:
            super().keyPressEvent(event)
