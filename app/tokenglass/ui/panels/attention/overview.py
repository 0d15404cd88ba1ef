"""Every head of every layer as one square, with the means along two edges."""

from PySide6.QtCore import QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy

from tokenglass.insight.attention import select
from tokenglass.ui.panels.attention.chart import ARROWS, Chart
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.shades import Shades
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme

Cell = tuple[int | None, int | None]
"""A layer and a head. None is the mean."""

_TICK = 5


class Overview(Chart):
    """A grid with a cell for every head of every layer.

    Layers run from left to right, in the order that a token passes through them.
    """

    picked = Signal(object, object)

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Layers and heads. Left and right pick a layer; up and down pick a head")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._scene: Scene | None = None
        self._layers: list[int | None] = []
        self._heads: list[int | None] = []

    def show_scene(self, scene: Scene) -> None:
        self._scene = scene
        layers, heads, _ = scene.row.weights.shape
        self._layers, self._heads = [None, *range(layers)], [None, *range(heads)]
        self.setAccessibleDescription(self._describe((scene.layer, scene.head)))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(self.theme.px(280), self.theme.px(156))

    def cell_rect(self, layer: int | None, head: int | None) -> QRect:
        px = self.theme.px
        left, right = _span(layer, len(self._layers), px(52), self.width() - 2, px(4))
        top, bottom = _span(head, len(self._heads), px(18), self.height() - 2, px(4))
        return QRect(left, top, right - left, bottom - top)

    def tip(self, point: QPoint) -> str:
        return self._describe(cell) if (cell := self._at(point)) else ""

    def paint(self, painter: QPainter) -> None:
        scene, px = self._scene, self.theme.px
        if scene is None:
            return
        shades = Shades(self.theme, float(scene.overview.max()))
        for layer in self._layers:
            for head in self._heads:
                fill = shades.fill(float(select(scene.overview, layer, head)))
                painter.fillRect(self.cell_rect(layer, head).adjusted(0, 0, -1, -1), fill)
        corner = self.cell_rect(None, None)
        self.write(painter, QRect(0, corner.center().y() - px(9), px(48), px(18)), "mean", "muted", RIGHT)
        self.write(painter, QRect(0, 0, corner.right(), px(16)), "layer", "muted", RIGHT)
        for layer in range(0, len(self._layers) - 1, _TICK):
            middle = self.cell_rect(layer, None).center().x()
            self.write(painter, QRect(middle - px(12), 0, px(24), px(16)), str(layer), "muted", CENTRE)
        for head in range(_TICK - 1, len(self._heads) - 1, _TICK):
            middle = self.cell_rect(None, head).center().y()
            top = min(middle - px(8), self.height() - px(16))
            self.write(painter, QRect(0, top, px(49), px(16)), f"head {head}", "muted", RIGHT)
        painter.setPen(QPen(self.theme.colour("text"), 2, j=Qt.PenJoinStyle.MiterJoin))
        painter.drawRect(self.cell_rect(scene.layer, scene.head).adjusted(-1, -1, 0, 0))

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
        return f"{layers}, {heads}\ngives {scene.name(key)} {share(float(select(scene.overview, *cell)))}"


def _span(index: int | None, count: int, start: int, end: int, gap: int) -> tuple[int, int]:
    """The mean comes first, and a gap sets it apart."""
    size = (end - start - gap) / count
    first = start if index is None else start + gap + (index + 1) * size
    return round(first), round(first + size)


def _moved(choices: list[int | None], current: int | None, step: int) -> int | None:
    return choices[min(max(choices.index(current) + step, 0), len(choices) - 1)]
