"""Every head of every layer as one square, with the means along two edges and a mark on each labelled head."""

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy

from tokenglass.insight.attention import leaders, select
from tokenglass.insight.heads import HeadScores
from tokenglass.ui.panels.attention.habits import LABELS, paint_mark
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.shades import Shades
from tokenglass.ui.panels.chart import ARROWS, Chart, describe
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme

Cell = tuple[int | None, int | None]
"""A layer and a head. None is the mean."""

_TICK, _LEFT, _SPOKEN = 5, 64, 12


class Overview(Chart):
    """A grid with a cell for every head of every layer.

    Layers run from left to right, in the order that a token passes through them. Heads that share keys and values stand
    together in a bracket.
    """

    picked = Signal(object, object)

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Layers and heads. Left and right pick a layer; up and down pick a head")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._scene: Scene | None = None
        self._scores: HeadScores | None = None
        self._group = 1
        self._layers: list[int | None] = []
        self._heads: list[int | None] = []

    def show_scene(self, scene: Scene, scores: HeadScores | None) -> None:
        self._scene, self._scores, self._group = scene, scores, scene.row.group_size
        layers, heads, _ = scene.row.weights.shape
        self._layers, self._heads = [None, *range(layers)], [None, *range(heads)]
        strongest = (divmod(index, heads) for index in leaders(scene.overview[:-1, :-1].ravel(), _SPOKEN))
        describe(self, map(self._describe, [(scene.layer, scene.head), *strongest]))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(self.theme.px(280), self.theme.px(196))

    def cell_rect(self, layer: int | None, head: int | None) -> QRect:
        px = self.theme.px
        left, right = _span(layer, len(self._layers), px(_LEFT), self.width() - 2, px(4))
        top, bottom = _span(head, len(self._heads), px(18), self.height() - 2, px(4), self._group)
        return QRect(left, top, right - left, bottom - top)

    def tip(self, point: QPoint) -> str:
        return self._describe(cell) if (cell := self._at(point)) else ""

    def paint(self, painter: QPainter) -> None:
        scene, scores = self._scene, self._scores
        if scene is None:
            return
        shades = Shades(self.theme, float(scene.overview.max()))
        for layer in self._layers:
            for head in self._heads:
                fill = shades.fill(float(select(scene.overview, layer, head)))
                painter.fillRect(self.cell_rect(layer, head).adjusted(0, 0, -1, -1), fill)
        self._paint_axes(painter, scene)
        painter.setPen(QPen(self.theme.colour("text"), 2, j=Qt.PenJoinStyle.MiterJoin))
        painter.drawRect(self.cell_rect(scene.layer, scene.head).adjusted(-1, -1, 0, 0))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for habit in LABELS:
            for place in scores.heads_with(habit) if scores else ():
                ink = shades.ink(float(scene.overview[place]))
                ink.setAlphaF(0.5 if habit == "sink" else 1)
                paint_mark(painter, habit, QRectF(self.cell_rect(*place).adjusted(0, 0, -1, -1)), ink)

    def _paint_axes(self, painter: QPainter, scene: Scene) -> None:
        px, corner = self.theme.px, self.cell_rect(None, None)
        self.write(painter, QRect(0, corner.center().y() - px(9), px(_LEFT - 4), px(18)), "mean", "muted", RIGHT)
        self.write(painter, QRect(0, 0, corner.right() - px(2), px(16)), "layer", "muted", RIGHT)
        for layer in range(0, len(self._layers) - 1, _TICK):
            middle = self.cell_rect(layer, None).center().x()
            self.write(painter, QRect(middle - px(12), 0, px(24), px(16)), str(layer), "muted", CENTRE)
        free = corner.center().y() + px(6)
        for head in range(0, len(self._heads) - 1, self._group if self._group > 1 else _TICK):
            group = scene.row.group(head)
            rows = self.cell_rect(None, head).united(self.cell_rect(None, group[-1]))
            if len(group) > 1:
                x, top, bottom = px(_LEFT - 6), rows.top(), rows.bottom() - 1
                painter.setPen(self.theme.colour("text" if scene.head in group else "faint"))
                painter.drawPolyline(
                    [QPoint(x + px(3), top), QPoint(x, top), QPoint(x, bottom), QPoint(x + px(3), bottom)]
                )
            if (top := min(rows.center().y() - px(7), self.height() - px(14))) >= free:
                name = f"{head}–{group[-1]}" if len(group) > 1 else str(head)
                self.write(painter, QRect(0, top, px(_LEFT - 10), px(14)), name, "muted", RIGHT)
                free = top + px(14)
        painter.save()
        painter.rotate(-90)
        self.write(painter, QRect(-self.height(), 0, self.height() - corner.bottom(), px(14)), "head", "muted", CENTRE)
        painter.restore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and (cell := self._at(event.position().toPoint())):
            self.picked.emit(*cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (scene := self._scene) and event.key() in ARROWS:
            across, down = ARROWS[event.key()]
            self.picked.emit(_moved(self._layers, scene.layer, across), _moved(self._heads, scene.head, down))
        elif event.key() == Qt.Key.Key_Home:
            self.picked.emit(None, None)
        else:
            super().keyPressEvent(event)

    def _at(self, point: QPoint) -> Cell | None:
        cells = ((layer, head) for layer in self._layers for head in self._heads)
        return next((cell for cell in cells if self.cell_rect(*cell).contains(point)), None)

    def _describe(self, cell: Cell) -> str:
        scene, (layer, head) = self._scene, cell
        assert scene
        key = scene.favourite(*cell) if scene.key is None else scene.key
        layers = "Mean of all layers" if layer is None else f"Layer {layer}"
        heads = "mean of all heads" if head is None else f"head {head}"
        if self._scores and layer is not None and head is not None and (habit := self._scores.habit(layer, head)):
            heads += f" ({LABELS[habit].noun})"
        return f"{layers}, {heads} gives {scene.name(key)} {share(float(select(scene.overview, *cell)))}"


def _span(index: int | None, count: int, start: int, end: int, gap: int, group: int = 1) -> tuple[int, int]:
    """The mean comes first. A gap sets it apart, and each group of more than one."""
    group = group if group > 1 else count
    size = (end - start - gap * (1 + max(count - 2, 0) // group)) / count
    first = start if index is None else start + gap * (1 + index // group) + (index + 1) * size
    return round(first), round(first + size)


def _moved(choices: list[int | None], current: int | None, step: int) -> int | None:
    return choices[min(max(choices.index(current) + step, 0), len(choices) - 1)]
