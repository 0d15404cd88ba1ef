"""Every head, feed-forward part and layer as one square, coloured by its share of a logit."""

from heapq import nlargest

from PySide6.QtCore import QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy

from tokenglass.insight.contributions import Contributions
from tokenglass.model.changes import Component, Part
from tokenglass.ui.panels.chart import ARROWS, Chart, describe
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import with_sign

_TALLEST, _SPOKEN = 380, 12
_TICK, _LABELS, _TOP, _WIDE_ROW, _GAP = 5, 84, 16, 14, 3


class ComponentGrid(Chart):
    """Layers run from left to right. Under their heads are their feed-forward parts, and then the layers as a whole."""

    picked = Signal(object)

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Parts of the model. The arrow keys pick one")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._found: Contributions | None = None
        self._current, self._off = Component(0), frozenset[Component]()
        self._layers, self._parts = 0, list[Part]()

    def show_shares(self, found: Contributions, current: Component, off: frozenset[Component]) -> None:
        self._found, self._current, self._off = found, current, off
        self._layers, heads = found.heads.shape
        self._parts = [*range(heads), "ff", None]
        self.setMaximumHeight(self.theme.px(_TALLEST))
        largest = nlargest(_SPOKEN, self._components(), key=lambda component: abs(found.share(component)))
        describe(self, map(self._describe, [current, *largest]))
        self.update()

    @property
    def top(self) -> float:
        """The size of the share that has the strongest colour. Whole layers may pass it, or the heads would pale."""
        found = self._found
        return float(max(abs(found.heads).max(), abs(found.feed_forward).max())) if found else 0

    def figure_height(self) -> int:
        return self.theme.px(_TALLEST)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(200), self.theme.px(140))

    def cell_rect(self, component: Component) -> QRect:
        px, heads = self.theme.px, len(self._parts) - 2
        width = (self.width() - px(_LABELS) - 2) / self._layers
        left, right = (px(_LABELS) + round(layer * width) for layer in (component.layer, component.layer + 1))
        wide = px(_WIDE_ROW + _GAP)
        heads_end = self.height() - 2 * wide - 2
        if isinstance(component.part, int):
            height = (heads_end - px(_TOP)) / heads
            top, bottom = (px(_TOP) + round(head * height) for head in (component.part, component.part + 1))
            return QRect(left, top, right - left, bottom - top)
        return QRect(left, heads_end + px(_GAP) + wide * (component.part is None), right - left, px(_WIDE_ROW))

    def tip(self, point: QPoint) -> str:
        return self._describe(component) if (component := self._at(point)) else ""

    def paint(self, painter: QPainter) -> None:
        if not (found := self._found):
            return
        px, shares = self.theme.px, {component: found.share(component) for component in self._components()}
        top = self.top or 1
        for component, share in shares.items():
            cell = self.cell_rect(component).adjusted(0, 0, -1, -1)
            colour = self.theme.colour("supports" if share >= 0 else "opposes")
            colour.setAlphaF(min(abs(share) / top, 1) ** 0.7)  # A few parts dwarf the rest, which must still show.
            painter.fillRect(cell, self.theme.colour("raised" if self.theme.dark else "window"))
            painter.fillRect(cell, colour)
            if component in self._off:
                painter.setPen(QPen(self.theme.colour("text"), 1.5))
                painter.drawLine(cell.topLeft(), cell.bottomRight())
                painter.drawLine(cell.bottomLeft(), cell.topRight())
        self.write(painter, QRect(0, 0, px(_LABELS - 10), px(_TOP - 2)), "layer", "muted", RIGHT)
        for layer in range(0, self._layers, _TICK):
            middle = self.cell_rect(Component(layer)).center().x()
            self.write(painter, QRect(middle - px(12), 0, px(24), px(_TOP - 2)), str(layer), "muted", CENTRE)
        first = 0 if self.cell_rect(Component(0, 0)).height() >= px(10) else _TICK  # Or it would run into “layer”.
        names: dict[Part, str] = {head: f"head {head}" for head in range(first, len(self._parts) - 3, _TICK)}
        names["ff"], names[None] = "feed-forward", "whole layer"
        for part, name in names.items():
            middle = self.cell_rect(Component(0, part)).center().y()
            self.write(painter, QRect(0, middle - px(8), px(_LABELS - 4), px(16)), name, "muted", RIGHT)
        painter.setPen(QPen(self.theme.colour("text"), 2, j=Qt.PenJoinStyle.MiterJoin))
        painter.drawRect(self.cell_rect(self._current).adjusted(-1, -1, 0, 0))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if component := self._at(event.position().toPoint()):
            self.picked.emit(component)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._found and event.key() in ARROWS:
            across, down = ARROWS[event.key()]
            layer = min(max(self._current.layer + across, 0), self._layers - 1)
            row = min(max(self._parts.index(self._current.part) + down, 0), len(self._parts) - 1)
            self.picked.emit(Component(layer, self._parts[row]))
        else:
            super().keyPressEvent(event)

    def _components(self) -> list[Component]:
        return [Component(layer, part) for layer in range(self._layers) for part in self._parts]

    def _at(self, point: QPoint) -> Component | None:
        return next((one for one in self._components() if self.cell_rect(one).contains(point)), None)

    def _describe(self, component: Component) -> str:
        assert self._found
        state = ", switched off" * (component in self._off)
        return f"{component.name.capitalize()}: {with_sign(self._found.share(component))}{state}"
