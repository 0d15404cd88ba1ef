"""How one head arrives at one weight: its query, key and value, and each step from them."""

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QSizePolicy

from tokenglass.insight.attention import Floats, Pair
from tokenglass.ui.panels.attention.scene import Scene, share
from tokenglass.ui.panels.chart import ARROWS, Chart, describe
from tokenglass.ui.widgets.controls import RIGHT
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted, signed

_STEP_HEIGHT, _LABEL_HEIGHT = 19, 18
_ROTATED = "After the rotation that encodes the token’s position."
_UNROTATED = "This layer does not turn it by the token’s position."


class Arithmetic(Chart):
    key_picked = Signal(object)

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "One head’s arithmetic. Left and right pick the token that is looked at")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._scene: Scene | None = None
        self.pair: Pair | None = None

    def show_pair(self, scene: Scene, pair: Pair) -> None:
        self._scene, self.pair = scene, pair
        vectors = (f"{name}, {meaning}: {_opening(vector)}" for name, meaning, vector in self._vectors())
        describe(self, [*map(": ".join, self.steps()), *vectors])
        self.update()

    def steps(self) -> list[tuple[str, str, str]]:
        """Each step's name, what it does, and its result."""
        scene, pair = self._scene, self.pair
        if scene is None or pair is None:
            return []
        size, scores = len(pair.query), counted(scene.query + 1 - pair.first_seen, "score")
        weighing = f"softmax of {scores}; the highest is {signed(pair.best_score)}"
        if pair.key_position < pair.first_seen:
            weighing = "none: the token has left this layer’s sliding window"
        scaling = f"the match ÷ √{pair.query_scalar:g}"
        if pair.query_scalar != size and (divisor := pair.query_scalar**0.5).is_integer():
            scaling = f"the match ÷ {divisor:g}, this model’s own scale"
        return [
            ("Match", f"query × key, summed over all {size} numbers", signed(pair.product)),
            ("Score", scaling, signed(pair.score)),
            ("Weight", weighing, share(pair.weight)),
            ("Output", "this much of the value goes into the head’s result", f"× {pair.weight:.3f}"),
        ]

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(280), self.theme.px(210))

    def tip(self, point: QPoint) -> str:
        for index, (name, _, vector) in enumerate(self._vectors()):
            if (rect := self._strip(index)).contains(point):
                at = (point.x() - rect.left()) * len(vector) // rect.width()
                rotated = self.pair is not None and self.pair.rotated
                turned = "" if name == "Value" else f"\n{_ROTATED if rotated else _UNROTATED}"
                return f"{name}, number {at} of 0 to {len(vector) - 1}: {signed(vector[at], 4)}{turned}"
        return "\n".join(map(": ".join, self.steps()))

    def _vectors(self) -> list[tuple[str, str, Floats]]:
        scene, pair = self._scene, self.pair
        if scene is None or pair is None:
            return []
        seen = scene.name(pair.key_position)
        return [
            ("Query", f"what {scene.name(scene.query)} looks for", pair.query),
            ("Key", f"what {seen} is found by", pair.key),
            ("Value", f"what {seen} passes on", pair.value),
        ]

    def _strip(self, index: int) -> QRect:
        px = self.theme.px
        pitch = min((self.height() - 4 * px(_STEP_HEIGHT) - px(4)) // 3, px(84))
        return QRect(px(4), index * pitch + px(_LABEL_HEIGHT), self.width() - px(8), pitch - px(_LABEL_HEIGHT + 4))

    def paint(self, painter: QPainter) -> None:
        px = self.theme.px
        for index, (name, meaning, vector) in enumerate(self._vectors()):
            strip = self._strip(index)
            line = QRect(strip.left(), strip.top() - px(_LABEL_HEIGHT), strip.width(), px(_LABEL_HEIGHT))
            first = _opening(vector) if self.width() >= px(400) else ""
            self._paint_line(painter, line, name, meaning, first, bold=False)
            self._paint_vector(painter, strip, vector)
        top = self._strip(2).bottom() + px(8)
        for index, (name, how, figure) in enumerate(self.steps()):
            line = QRect(px(4), top + index * px(_STEP_HEIGHT), self.width() - px(8), px(_STEP_HEIGHT))
            if name == "Weight":
                painter.fillRect(line.adjusted(-px(4), 0, px(4), 0), self.theme.colour("raised"))
            self._paint_line(painter, line, name, how, figure, bold=True)

    def _paint_line(self, painter: QPainter, line: QRect, name: str, note: str, figure: str, *, bold: bool) -> None:
        theme = self.theme
        painter.setFont(theme.font("small", bold=True))
        self.write(painter, line, name)
        painter.setFont(theme.font("small", bold=bold))
        self.write(painter, line, figure, "text" if bold else "muted", RIGHT)
        taken = painter.fontMetrics().horizontalAdvance(figure) + theme.px(8)
        painter.setFont(theme.font("small"))
        self.write(painter, line.adjusted(theme.px(54), 0, -taken, 0), note, "muted")

    def _paint_vector(self, painter: QPainter, strip: QRect, vector: Floats) -> None:
        """One bar for each number, up or down from zero, scaled to the vector's own largest."""
        middle, width = QRectF(strip).center().y(), strip.width() / len(vector)
        scale = strip.height() / 2 / max(float(abs(vector).max()), 1e-30)
        painter.fillRect(QRectF(strip.left(), middle, strip.width(), 1), self.theme.colour("border"))
        for index, number in enumerate(vector.tolist()):
            bar = QRectF(strip.left() + index * width, middle, max(width - 2, 1), -number * scale).normalized()
            painter.fillRect(bar, self.theme.colour("attention"))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._scene and self.pair and (step := ARROWS.get(event.key(), (0, 0))[0]):
            self.key_picked.emit(min(max(self.pair.key_position + step, 0), self._scene.query))
        else:
            super().keyPressEvent(event)


def _opening(vector: Floats) -> str:
    return f"{', '.join(map(signed, vector[:3]))}, …"
