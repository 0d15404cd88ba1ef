"""The causal matrix of a short text: a row for each token that looks, a column for each that is looked at."""

from collections.abc import Iterator

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy

from tokenglass.insight.attention import Floats, leaders, select
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.attention.shades import Shades
from tokenglass.ui.panels.chart import ARROWS, Chart, describe
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme

_LABELS, _SPOKEN = 76, 3


class MatrixChart(Chart):
    picked = Signal(int, int)
    """A query's position and a key's."""

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "The attention matrix. Arrow keys pick a pair of tokens")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._scene: Scene | None = None
        self.weights: Floats | None = None
        self.top, self._first = 1.0, 0

    def show_matrix(self, scene: Scene, table: Floats) -> None:
        self._scene, self.weights = scene, select(table, scene.layer, scene.head)
        self._first = int(scene.without_sink and len(self.weights) > 1)
        self.top = float(self.weights[:, self._first :].max())
        describe(self, self._spoken(scene, self.weights))
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(280), self.theme.px(200))

    def cell_rect(self, query: int, key: int) -> QRect:
        px, count = self.theme.px, self._count
        width = min((self.width() - px(_LABELS) - 2) / count, px(56))
        height = min((self.height() - px(20) - 2) / count, px(32))
        left, top = round(px(_LABELS) + key * width), round(px(20) + query * height)
        return QRect(
            left, top, round(px(_LABELS) + (key + 1) * width) - left, round(px(20) + (query + 1) * height) - top
        )

    def tip(self, point: QPoint) -> str:
        return self._describe(*cell) if (cell := self._at(point)) else ""

    @property
    def _count(self) -> int:
        return 0 if self.weights is None else len(self.weights)

    def paint(self, painter: QPainter) -> None:
        scene, weights, px = self._scene, self.weights, self.theme.px
        if scene is None or weights is None:
            return
        shades, size = Shades(self.theme, self.top), self.cell_rect(0, 0).size()
        roomy = size.width() >= px(28) and size.height() >= px(14)
        gap = int(size.height() >= px(6))
        for query, row in enumerate(weights.tolist()):
            for key, weight in enumerate(row[: query + 1]):
                if not weight:
                    continue
                rect, sink = self.cell_rect(query, key).adjusted(0, 0, -gap, -gap), key < self._first
                painter.fillRect(rect, shades.off_scale() if sink else shades.fill(weight))
                if roomy:
                    painter.setPen(self.theme.colour("text") if sink else shades.ink(weight))
                    painter.drawText(rect, CENTRE, "<1" if weight < 0.005 else f"{weight * 100:.0f}")
        self._paint_labels(painter, scene, roomy)
        painter.setPen(QPen(self.theme.colour("text"), 1))
        painter.drawRect(
            self.cell_rect(scene.query, 0).united(self.cell_rect(scene.query, scene.query)).adjusted(-1, -1, -1, -1)
        )
        if scene.key is not None:
            painter.setPen(QPen(self.theme.colour("accent"), 2, Qt.PenStyle.DashLine))
            painter.drawRect(self.cell_rect(scene.query, scene.key))

    def _paint_labels(self, painter: QPainter, scene: Scene, roomy: bool) -> None:
        """A column is named where it starts, on the diagonal, so that no label has to stand on end."""
        px, count = self.theme.px, self._count
        if count > 3 and self.width() >= px(400):
            note = f"Each row adds up to 100{'%' * (not roomy)}.\nThis half is empty: no\ntoken sees a later one."
            painter.setPen(self.theme.colour("muted"))
            painter.drawText(self.rect().adjusted(0, px(2), -px(4), 0), Qt.AlignmentFlag.AlignRight, note)
        self.write(painter, QRect(0, 0, px(_LABELS - 6), px(18)), "looks ↓", "muted", RIGHT)
        self.write(
            painter, QRect(px(_LABELS), 0, px(160), px(18)), "looked at → (in %)" if roomy else "looked at →", "muted"
        )
        painter.setFont(self.theme.font("small", mono=True))
        height = (self.cell_rect(count - 1, 0).bottom() - self.cell_rect(0, 0).top() + 1) / count
        every = int(px(14) // height) + 1 if height < px(14) else 1
        for position in range(scene.query % every, count, every):
            text, cell = piece_label(scene.subject.pieces[position]), self.cell_rect(position, position)
            top = min(QRectF(cell).center().y() - px(8), self.height() - px(16))
            ink = "text" if position == scene.query else "muted"
            self.write(painter, QRectF(0, top, px(_LABELS - 6), px(16)), text, ink, RIGHT)
            # A label is taller than a thin row, so it must clear the longer rows below it too.
            left = self.cell_rect(position, position + int(px(7) / height + 0.49)).right() + px(5)
            if (room := self.width() - left) > px(24):
                self.write(painter, QRectF(left, top, min(room, px(96)), px(16)), text, "muted")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell = self._at(event.position().toPoint())
        if event.button() == Qt.MouseButton.LeftButton and cell and cell[1] <= cell[0]:
            self.picked.emit(*cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (scene := self._scene) and event.key() in ARROWS:
            across, down = ARROWS[event.key()]
            query = min(max(scene.query + down, 0), self._count - 1)
            self.picked.emit(query, min(max((query if scene.key is None else scene.key) + across, 0), query))
        else:
            super().keyPressEvent(event)

    def _at(self, point: QPoint) -> tuple[int, int] | None:
        positions = range(self._count)
        query = next(
            (i for i in positions if self.cell_rect(i, 0).top() <= point.y() <= self.cell_rect(i, 0).bottom()), None
        )
        key = next(
            (i for i in positions if self.cell_rect(0, i).left() <= point.x() <= self.cell_rect(0, i).right()), None
        )
        return None if query is None or key is None else (query, key)

    def _spoken(self, scene: Scene, weights: Floats) -> Iterator[str]:
        """The pair that is picked, and then each row's leaders."""
        yield self._describe(scene.query, scene.query if scene.key is None else scene.key)
        for query, row in enumerate(weights):
            given = (f"{scene.name(key)} {share(row[key])}" for key in leaders(row[: query + 1], _SPOKEN))
            yield f"{scene.name(query)} gives {', '.join(given)}"

    def _describe(self, query: int, key: int) -> str:
        scene = self._scene
        assert scene and self.weights is not None
        if key > query:
            return f"{scene.name(query)} cannot see {scene.name(key)}, which comes later."
        if not self.weights[query, key]:
            return f"{scene.name(query)} cannot see {scene.name(key)}, which has left the sliding window."
        return f"{scene.name(query)} gives {scene.name(key)} {share(self.weights[query, key])} ({scene.heads_text})"
