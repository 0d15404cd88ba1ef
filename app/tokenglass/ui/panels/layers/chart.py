"""Plots with the model's depth along the bottom. They are stacked, and share one cursor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.ui.widgets.controls import LEFT, RIGHT
from tokenglass.ui.widgets.theme import Theme

_LINE, _AXIS, _LEAST_PLOT = 20, 52, 104


@dataclass(frozen=True)
class Series:
    """One line of a chart.

    `ink` is one of the theme's colours. A `dashed` line differs from its neighbour by more than colour.
    """

    name: str
    ink: str
    values: Sequence[float]
    dashed: bool = False


@dataclass(frozen=True)
class Plot:
    """Lines over the layers, with their axis.

    `ticks` run from the bottom to the top, and span the axis. `write` gives a value in words.
    """

    title: str
    series: tuple[Series, ...]
    ticks: dict[float, str]
    write: Callable[[float], str]
    logarithmic: bool = False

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

    def minimumSizeHint(self) -> QSize:
        return QSize(self._theme.px(240), self._theme.px(_LEAST_PLOT * len(self.plots) + 2 * _LINE))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.plots:
            return
        px = self._theme.px
        height = (self.height() - px(2 * _LINE)) / len(self.plots)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, plot in enumerate(self.plots):
                top = index * height + (px(12) if index else 0)
                self._paint_heading(painter, plot, top)
                self._paint_plot(painter, plot, top + px(2 * _LINE + 10), (index + 1) * height - px(4))
            self._paint_depths(painter, self.height() - px(2 * _LINE))

    def _paint_heading(self, painter: QPainter, plot: Plot, top: float) -> None:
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

        write(f"{self._where()}:", "muted")
        for series in plot.series:
            if len(plot.series) > 1:
                painter.setPen(self._pen(series))
                painter.drawLine(
                    QPointF(line.left(), line.center().y()), QPointF(line.left() + px(16), line.center().y())
                )
                line.setLeft(line.left() + px(22))
            write(f"{series.name} {plot.write(series.values[self.place])}", "text")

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
        for series in plot.series:
            points = [QPointF(self._x(place), y(value)) for place, value in enumerate(series.values)]
            painter.setPen(self._pen(series))
            painter.drawPolyline(QPolygonF(points))
            painter.setPen(QPen(theme.colour("surface"), 1.5))
            painter.setBrush(theme.colour(series.ink))
            painter.drawEllipse(points[self.place], px(4.5), px(4.5))

    def _paint_depths(self, painter: QPainter, top: float) -> None:
        px, layers = self._theme.px, self._layers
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
        pen = QPen(self._theme.colour(series.ink), self._theme.px(2))
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        if series.dashed:
            pen.setDashPattern([2, 2])
        return pen

    def _x(self, place: int) -> float:
        left, right = self._theme.px(_AXIS + 8), self.width() - self._theme.px(10)
        return left + (right - left) * place / max(len(self._layers) - 1, 1)

    def _where(self) -> str:
        layer = self._layers[self.place]
        return "At the input" if layer < 0 else f"Layer {layer}"

    def _point_at(self, place: int) -> None:
        if self.plots:
            self.place = min(max(place, 0), len(self._layers) - 1)
            readings = (
                f"{plot.title}: " + ", ".join(f"{s.name} {plot.write(s.values[self.place])}" for s in plot.series)
                for plot in self.plots
            )
            self.setAccessibleDescription(". ".join([self._where(), *readings]))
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
        if event.key() in places:
            self._point_at(places[event.key()])
        else:
            super().keyPressEvent(event)
