"""The likeliest tokens after each layer, one row for a layer."""

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.chart import describe
from tokenglass.ui.panels.layers.step import Step
from tokenglass.ui.widgets.controls import LEFT, RIGHT, announce, plain_tooltip
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import percent

_LEAST_ROW, _FIGURE_ROW, _MOST_ROW, _TITLES = 15, 20, 24, 20
_NUMBER, _RANK, _CELL = 38, 52, 114
_PLACES = ("likeliest", "second", "third", "fourth", "fifth")


class PredictionGrid(QWidget):
    """A bar lies behind each token, on one scale from 0 to 100%. The followed token is in bold."""

    moved = Signal(int)
    """The keyboard has reached the row at this height."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._step: Step | None = None
        self._layers = self.layer = 0
        self.setAccessibleName("The likeliest tokens after each layer")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_step(self, step: Step) -> None:
        layers = len(step.traced.predictions.top)
        self.layer = self.layer if layers == self._layers else layers - 1
        self._step, self._layers = step, layers
        describe(self, map(self.spoken, reversed(range(layers))))
        self.updateGeometry()
        self.update()

    def spoken(self, layer: int) -> str:
        assert self._step
        step, seen = self._step, self._step.traced.predictions
        top = ", ".join(f"{step.name(token)} {percent(p)}" for token, p in _guesses(step, layer))
        followed = f"{step.name(seen.followed)} has rank {seen.rank[layer]:,}, at {percent(seen.p[layer])}."
        return f"After layer {layer}: {top or 'its guesses are hidden'}. {followed}"

    def minimumSizeHint(self) -> QSize:
        return QSize(self._theme.px(240), self._theme.px(_TITLES + _LEAST_ROW * self._layers))

    def figure_height(self) -> int:
        return self._theme.px(_TITLES) + self._theme.px(_FIGURE_ROW) * self._layers

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._step is None:
            return
        theme, px = self._theme, self._theme.px
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.font("small"))
            painter.setPen(theme.colour("muted"))
            titles = QRectF(0, 0, self.width(), px(_TITLES))
            painter.drawText(titles, LEFT, "layer")
            whose = f"rank of {self._step.followed}"
            whose = painter.fontMetrics().elidedText(whose, Qt.TextElideMode.ElideMiddle, px(_RANK + _CELL - 52))
            painter.drawText(titles.adjusted(0, 0, -px(4), 0), RIGHT, whose)
            for place, cell in zip(_PLACES, self._cells(titles), strict=False):
                painter.drawText(cell.adjusted(px(4), 0, 0, 0), LEFT, place)
            for layer in range(self._layers):
                self._paint_row(painter, self._step, layer)

    def _paint_row(self, painter: QPainter, step: Step, layer: int) -> None:
        theme, px, seen, rect = self._theme, self._theme.px, step.traced.predictions, self._row(layer)
        tint = theme.colour("model")
        tint.setAlphaF(0.4 if theme.dark else 0.25)
        for cell, (token, p) in zip(self._cells(rect), _guesses(step, layer), strict=False):
            followed = token == seen.followed
            bar = cell.adjusted(0, 0.5, 0, -0.5)
            painter.fillRect(bar, theme.colour("window"))
            bar.setWidth(bar.width() * p)
            painter.fillRect(bar, tint)
            inside = cell.adjusted(px(4), 0, -px(4), 0)
            painter.setFont(theme.font("small", bold=followed))
            painter.setPen(theme.colour("text" if followed else "muted"))
            painter.drawText(inside, RIGHT, percent(p))
            room = int(inside.width()) - painter.fontMetrics().horizontalAdvance(percent(p)) - px(4)
            painter.setFont(theme.font("small", mono=True, bold=followed))
            painter.setPen(theme.colour("text"))
            name = piece_label(step.pieces[token])
            painter.drawText(inside, LEFT, painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, room))
        if layer not in step.guesses:
            painter.setFont(theme.font("small"))
            painter.setPen(theme.colour("faint"))
            painter.drawText(rect.adjusted(px(_NUMBER + 4), 0, 0, 0), LEFT, "hidden")
        leads = bool(seen.rank[layer] == 1)
        painter.setFont(theme.font("small", bold=leads))
        painter.setPen(theme.colour("text" if leads else "muted"))
        painter.drawText(rect.adjusted(0, 0, -px(4), 0), RIGHT, f"{seen.rank[layer]:,}")
        painter.setFont(theme.font("small"))
        painter.setPen(theme.colour("muted"))
        painter.drawText(QRectF(0, rect.top(), px(_NUMBER - 12), rect.height()), RIGHT, str(layer))
        if layer == self.layer and self.hasFocus():
            painter.setPen(theme.colour("accent"))
            painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), px(3), px(3))

    def _row(self, layer: int) -> QRectF:
        top = self._theme.px(_TITLES)
        height = min((self.height() - top) // max(self._layers, 1), self._theme.px(_MOST_ROW))
        return QRectF(0, top + layer * height, self.width(), height)

    def _cells(self, row: QRectF) -> list[QRectF]:
        px = self._theme.px
        room = row.width() - px(_NUMBER + _RANK)
        count = min(max(int(room // px(_CELL)), 1), len(_PLACES))
        width = room / count
        return [QRectF(px(_NUMBER) + i * width, row.top(), width - px(4), row.height()) for i in range(count)]

    def _layer_at(self, y: float) -> int | None:
        return next(
            (layer for layer in range(self._layers) if 0 <= y - self._row(layer).top() < self._row(0).height()), None
        )

    def _go_to(self, layer: int) -> None:
        self.layer = min(max(layer, 0), self._layers - 1)
        announce(self, self.spoken(self.layer))
        self.moved.emit(int(self._row(self.layer).center().y()))
        self.update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (layer := self._layer_at(event.y())) is not None:
            QToolTip.showText(event.globalPos(), plain_tooltip(self.spoken(layer)), self, self._row(layer).toRect())
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (layer := self._layer_at(event.position().y())) is not None:
            self._go_to(layer)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        layers: dict[int, int] = {
            Qt.Key.Key_Up: self.layer - 1,
            Qt.Key.Key_Down: self.layer + 1,
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: self._layers,
        }
        if self._step and event.key() in layers:
            self._go_to(layers[event.key()])
        else:
            super().keyPressEvent(event)


def _guesses(step: Step, layer: int) -> list[tuple[int, float]]:
    seen = step.traced.predictions
    return list(zip(seen.top[layer].tolist(), seen.top_p[layer].tolist(), strict=True)) if layer in step.guesses else []
