"""A ranking with bars: the tokens that get the most attention, or the heads that give one token the most."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QSizePolicy

from tokenglass.insight.attention import leaders
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.chart import ARROWS, Chart, describe
from tokenglass.ui.widgets.controls import RIGHT, announce
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted

_MOST_ROWS, _FEWEST_ROWS = 24, 4


class Leader(NamedTuple):
    """A row in a ranking of attention weights.

    `target` is a token's position, or a layer and a head. The row for all other tokens has none.
    """

    name: str
    note: str
    weight: float
    target: int | tuple[int, int] | None

    def __str__(self) -> str:
        return f"{self.name}: {share(self.weight)}"


class Leaders(Chart):
    key_picked = Signal(object)
    head_picked = Signal(object, object)

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "The leaders")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._scene: Scene | None = None
        self._ranked: list[Leader] = []
        self._cursor: int | None = None

    def show_scene(self, scene: Scene) -> None:
        self._scene, self._cursor = scene, None
        if scene.key is None:
            self._ranked = [_token(scene, key) for key in leaders(scene.weights, _MOST_ROWS)]
        else:
            heads = scene.row.ranked_heads(scene.key)[:_MOST_ROWS]
            self._ranked = [Leader(f"layer {at}, head {head}", "", weight, (at, head)) for at, head, weight in heads]
        describe(self, map(str, self._ranked))
        self.update()

    def rows(self) -> list[Leader]:
        """As many as fit. The tokens that do not are summed, so that the list adds up to 100%."""
        scene, room = self._scene, max(self.height() // self._pitch, 2)
        room = min(room, _MOST_ROWS)
        if scene is None or scene.key is not None or len(scene.weights) <= room:
            return self._ranked[:room]
        rows = self._ranked[: room - 1]
        rest = float(np.delete(scene.weights, leaders(scene.weights, len(rows))).sum())
        return [*rows, Leader(counted(len(scene.weights) - len(rows), "other"), "", rest, None)]

    def row_rect(self, index: int) -> QRect:
        return QRect(0, index * self._pitch, self.width(), self._pitch)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(260), _FEWEST_ROWS * self._pitch)

    @property
    def _pitch(self) -> int:
        return self.theme.px(19)

    def tip(self, point: QPoint) -> str:
        row = self._at(point)
        if row is None or row.target is None:
            return ""
        action = "rank the heads that look at it" if isinstance(row.target, int) else "see only this head"
        return f"{row}\nClick to {action}."

    def paint(self, painter: QPainter) -> None:
        theme, px, scene = self.theme, self.theme.px, self._scene
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index, row in enumerate(self.rows()):
            assert scene
            rect = QRectF(self.row_rect(index))
            painter.setPen(Qt.PenStyle.NoPen)
            if index == self._cursor or row.target == (scene.layer, scene.head):
                painter.setBrush(theme.colour("raised"))
                painter.drawRoundedRect(rect, px(4), px(4))
            left, room = px(196), rect.width() - px(196) - px(60)
            painter.setBrush(theme.colour("faint" if row.target is None else "attention"))
            painter.drawRoundedRect(QRectF(left, rect.center().y() - px(3), max(room * row.weight, 1), px(7)), 2, 2)
            painter.setFont(theme.font("small", mono=isinstance(row.target, int)))
            ink = "muted" if row.target is None else "text"
            self.write(painter, QRectF(px(4), rect.top(), px(112), rect.height()), row.name, ink)
            painter.setFont(theme.font("small"))
            self.write(painter, QRectF(px(116), rect.top(), px(72), rect.height()), row.note, "muted", RIGHT)
            self.write(painter, rect.adjusted(0, 0, -px(4), 0), share(row.weight), ink, RIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (row := self._at(event.position().toPoint())):
            self._pick(row)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        rows = self.rows()
        if rows and (step := ARROWS.get(event.key(), (0, 0))[1]):
            self._cursor = 0 if self._cursor is None else (self._cursor + step) % len(rows)
            announce(self, str(rows[self._cursor]))
            self.update()
        elif self._cursor is not None and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._pick(rows[min(self._cursor, len(rows) - 1)])
        else:
            super().keyPressEvent(event)

    def _at(self, point: QPoint) -> Leader | None:
        return next((row for index, row in enumerate(self.rows()) if self.row_rect(index).contains(point)), None)

    def _pick(self, row: Leader) -> None:
        if isinstance(row.target, int):
            self.key_picked.emit(row.target)
        elif row.target:
            self.head_picked.emit(*row.target)


def _token(scene: Scene, key: int) -> Leader:
    note = "itself" if key == scene.query else "the sink" if key == 0 else f"{scene.query - key:,} back"
    note = note if scene.weights[key] else "unseen"
    return Leader(piece_label(scene.subject.pieces[key]), note, float(scene.weights[key]), key)
