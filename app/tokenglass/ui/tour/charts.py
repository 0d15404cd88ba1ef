"""The small charts in a lesson's card: bars for an effect and its control, and plots against the context."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from tokenglass.ui.panels.chart import describe
from tokenglass.ui.panels.saving import Table
from tokenglass.ui.tour.figures.example import Plots, Series
from tokenglass.ui.tour.lessons import written
from tokenglass.ui.widgets.controls import column, frame, label, row
from tokenglass.ui.widgets.theme import Theme

Align = Qt.AlignmentFlag


class Bars(QFrame):
    """Probabilities, each under its label. All are drawn from 0 to 100%. A label that starts with "Control" is grey."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.setAccessibleName("The chances in this run")
        self.bars: Sequence[tuple[str, float]] = ()
        self._rows: list[QFrame] = []
        self._column = column(spacing=8, margins=(0, 4, 0, 0))
        self.setLayout(self._column)

    def show_bars(self, bars: Sequence[tuple[str, float]]) -> None:
        self.bars = bars
        for old in self._rows:
            old.hide()
            old.deleteLater()
        self._rows = [self._row(words, p) for words, p in bars]
        for new in self._rows:
            self._column.addWidget(new)
        describe(self, (f"{words}: {written(p)}" for words, p in bars))
        self.setVisible(bool(bars))

    def _row(self, words: str, p: float) -> QFrame:
        name, figure = label(words, "small", wrap=True), label(written(p), "heading")
        name.setMinimumWidth(1)
        line = row(name, figure)
        line.setStretch(0, 1)
        line.setAlignment(figure, Align.AlignBottom)
        colour = "faint" if words.startswith("Control") else "text"
        return frame(column(line, _Bar(self._theme, p, colour), spacing=2))


class _Bar(QWidget):
    def __init__(self, theme: Theme, p: float, colour: str) -> None:
        super().__init__()
        self._theme, self._p, self._colour = theme, p, colour
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(1, self._theme.px(4))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self._theme.colour("raised"))
            painter.fillRect(
                0, 0, max(round(self.width() * self._p), 1), self.height(), self._theme.colour(self._colour)
            )


class LengthChart(QWidget):
    """Plots against the length of the context. Each starts at zero, so that a small rise looks small."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.plots = Plots((), ())
        self.setAccessibleName("Costs against the length of the context")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        theme.changed.connect(self.updateGeometry)

    def show_plots(self, plots: Plots) -> None:
        self.plots = plots
        describe(self, (_spoken(plots, series) for series in plots.series))
        self.update()

    def table(self) -> Table:
        yield "tokens", *(series.column for series in self.plots.series)
        yield from zip(self.plots.lengths, *(series.values for series in self.plots.series), strict=True)

    def sizeHint(self) -> QSize:
        return QSize(self._theme.px(220), self._theme.px(176))

    def paintEvent(self, event: QPaintEvent) -> None:
        plots, line = self.plots, self._theme.px(16)
        if not plots.series:
            return
        bottom = self.height() - 2 * line
        groups = [plots.series] if plots.together else [[series] for series in plots.series]
        height = bottom / len(groups)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self._theme.font("small"))
            for place, group in enumerate(groups):
                self._plot(painter, QRectF(0, place * height, self.width(), height - line / 4), group)
            painter.setPen(self._theme.colour("muted"))
            for length in plots.lengths:
                self._centre(painter, self._x(length), bottom, f"{length:,}")
            self._centre(painter, self.width() / 2, self.height() - line, "tokens in the context")

    def _plot(self, painter: QPainter, area: QRectF, group: Sequence[Series]) -> None:
        """A second series is the control. It is dashed, and only its end has a figure."""
        theme, line = self._theme, self._theme.px(16)
        floor, times = area.bottom(), "×" * self.plots.together
        aside = theme.px(10) * self.plots.together  # Clear of a steep line.
        painter.setPen(theme.colour("border"))
        painter.drawLine(area.bottomLeft(), area.bottomRight())
        scale = (floor - area.top() - 2.25 * line) / (max(max(series.shown) for series in group) or 1)
        for place, series in enumerate(group):
            ink = theme.colour("muted" if place else "accent")
            painter.setPen(ink)
            painter.drawText(area.translated(0, place * line), Align.AlignLeft | Align.AlignTop, series.title)
            pairs = zip(self.plots.lengths, series.shown, strict=True)
            points = [QPointF(self._x(length), floor - value * scale) for length, value in pairs]
            painter.setPen(QPen(ink, theme.px(1.5), Qt.PenStyle.DashLine if place else Qt.PenStyle.SolidLine))
            painter.drawPolyline(points)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(ink)
            for point in points:
                painter.drawEllipse(point, theme.px(2.75), theme.px(2.75))
            painter.setPen(theme.colour("muted" if place else "text"))
            for point, text in list(zip(points, _labels(series), strict=True))[-1 if place else 0 :]:
                self._centre(painter, point.x() - aside, point.y() - line * 1.25, times + text)

    def _x(self, length: int) -> float:
        margin = self._theme.px(20)
        return margin + (self.width() - 2 * margin) * length / self.plots.lengths[-1]

    def _centre(self, painter: QPainter, x: float, top: float, text: str) -> None:
        painter.drawText(QRectF(x - self.width(), top, 2 * self.width(), self._theme.px(16)), Align.AlignCenter, text)


def _spoken(plots: Plots, series: Series) -> str:
    points = zip(plots.lengths, _labels(series), strict=True)
    readings = (f"{'×' * plots.together}{figure} at {length:,} tokens" for length, figure in points)
    return f"{series.title}: {', '.join(readings)}"


def _labels(series: Series) -> list[str]:
    return [f"{value:,.{int(value < 100)}f}" for value in series.shown]
