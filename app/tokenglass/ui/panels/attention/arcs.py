"""The text on one line, with an arc from the token that looks to each token that it looks at."""

from dataclasses import dataclass

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QSizePolicy

from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.attention.line import fitting
from tokenglass.ui.panels.attention.scene import Scene, rough_share, share
from tokenglass.ui.panels.attention.tokens import KEYS, TokenPicks, paint_chip, token_tip
from tokenglass.ui.panels.chart import Chart, describe
from tokenglass.ui.widgets.controls import CENTRE
from tokenglass.ui.widgets.theme import Theme, TypeSize
from tokenglass.ui.widgets.wording import counted

_SIZES: tuple[TypeSize, ...] = ("display", "reading", "small")
_THICKEST, _FIGURES, _MARGIN = 9, 24, 2
_THINNEST = 0.005  # Of the scale. A smaller weight gets its figure, but no arc.


@dataclass(frozen=True)
class Line:
    """Where each token, or each stretch that is left out, stands."""

    font: QFont
    places: dict[int | range, QRect]


class Arcs(Chart):
    """An arc's thickness is its weight, on the scale of the colours."""

    def __init__(self, theme: Theme, picks: TokenPicks) -> None:
        super().__init__(theme, f"Arcs from a token to those that it looks at. {KEYS}")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._picks = picks
        self._scene: Scene | None = None
        self._laid_out: tuple[QSize, Line] | None = None

    def show_scene(self, scene: Scene) -> None:
        self._scene, self._laid_out = scene, None
        describe(self, scene.spoken())
        self.update()

    @property
    def line(self) -> Line:
        assert self._scene
        if self._laid_out is None or self._laid_out[0] != self.size():
            self._laid_out = self.size(), self._lay_out(self._scene)
        return self._laid_out[1]

    def thickness(self, position: int) -> float:
        assert self._scene
        return self.theme.px(_THICKEST) * min(float(self._scene.weights[position]) / max(self._scene.top, 1e-30), 1)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.theme.px(260), self.theme.px(120))

    def tip(self, point: QPoint) -> str:
        scene, place = self._scene, self._at(point)
        if scene is None or place is None:
            return ""
        if isinstance(place, int):
            return token_tip(scene, place)
        weight = share(scene.weights[place.start : place.stop].sum())
        return f"{counted(len(place), 'token')} left out for room, with {weight} of the attention. See Context."

    def _lay_out(self, scene: Scene) -> Line:
        """In the largest type at which the whole text fits."""
        room = self.width() - 2 * _MARGIN
        for size in _SIZES:
            widths = self._widths(scene, font := self.theme.font(size), room)
            if len(widths) == len(scene.subject.pieces) and all(isinstance(place, int) for place in widths):
                break
        px, height = self.theme.px, QFontMetrics(font).height() + self.theme.px(10)
        spare = min((room - sum(widths.values())) // len(widths), height)
        left = _MARGIN + (room - sum(widths.values()) - spare * len(widths)) // 2
        places = {}
        for place, width in widths.items():
            places[place] = QRect(left + px(1), self.height() - px(_FIGURES) - height, width + spare - px(2), height)
            left += width + spare
        return Line(font, places)

    def _widths(self, scene: Scene, font: QFont, room: int) -> dict[int | range, int]:
        px, metrics = self.theme.px, QFontMetrics(font)
        measured: dict[int, int] = {}

        def width_of(place: int | range) -> int:
            if isinstance(place, range):
                return metrics.horizontalAdvance("…") + px(4)
            if place not in measured:
                needed = metrics.horizontalAdvance(piece_label(scene.subject.pieces[place])) + px(8)
                measured[place] = min(max(needed, px(33)), metrics.height() * 7)
            return measured[place]

        return {place: width_of(place) for place in fitting(scene, width_of, room)}

    def paint(self, painter: QPainter) -> None:
        if (scene := self._scene) is None:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        tokens = (place for place in self.line.places if isinstance(place, int))
        seen = [place for place in tokens if scene.sees(place) and scene.weights[place] >= _THINNEST * scene.top]
        for position in sorted(seen, key=lambda position: (position >= scene.first_scaled, scene.weights[position])):
            self._paint_arc(painter, scene, position)
        for place, rect in self.line.places.items():
            if isinstance(place, int):
                self._paint_token(painter, scene, place, rect)
            else:
                painter.setFont(self.line.font)
                self.write(painter, rect.adjusted(-2, 0, 2, 0), "…", "muted", CENTRE)
        self._paint_future(painter, scene)

    def _paint_arc(self, painter: QPainter, scene: Scene, position: int) -> None:
        px, places = self.theme.px, self.line.places
        looker, target = QRectF(places[scene.query]), QRectF(places[position])
        sink, thickness = position < scene.first_scaled, self.thickness(position)
        colour = self.theme.colour("muted" if sink else "attention")
        faded = scene.key not in (None, position)
        colour.setAlphaF((0.8 if sink else 0.3 + 0.65 * thickness / px(_THICKEST)) * (0.3 if faded else 1))
        width = px(1) if sink else max(thickness, 0.7)
        arrow, ground = width + px(4), looker.top() - px(3)
        start, end = QPointF(looker.center().x() - px(8), ground), QPointF(target.center().x(), ground - arrow)
        if position == scene.query:
            end.setX(end.x() + px(9))
            rise = arrow + px(10)
        else:
            first = QRectF(next(iter(places.values()))).center().x()
            highest = min(ground - px(_THICKEST), 0.55 * (start.x() - first) + px(24))
            lowest = min(px(22), highest)
            rise = lowest + (highest - lowest) * (start.x() - end.x()) / (start.x() - first)
        level = ground - (8 * rise - arrow) / 6  # The middle of the curve is then `rise` above the ground.
        path = QPainterPath(start)
        path.cubicTo(QPointF(start.x(), level), QPointF(end.x(), level), end)
        style = Qt.PenStyle.DashLine if sink else Qt.PenStyle.SolidLine
        painter.strokePath(path, QPen(colour, width, style, Qt.PenCapStyle.FlatCap))
        head = QPainterPath(QPointF(end.x(), ground))
        for side in (-1, 1):
            head.lineTo(end.x() + side * (width * 0.7 + px(2)), end.y())
        painter.fillPath(head, colour)

    def _paint_token(self, painter: QPainter, scene: Scene, position: int, rect: QRect) -> None:
        painter.setFont(self.line.font)
        painter.setPen(paint_chip(painter, self.theme, scene, position, QRectF(rect)))
        text = piece_label(scene.subject.pieces[position])
        room = rect.width() - self.theme.px(4)
        painter.drawText(rect, CENTRE, painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, room))
        if position <= max(scene.query, scene.subject.position):
            leads = position == scene.target
            painter.setFont(self.theme.font("small", bold=leads))
            figure = rough_share(scene.weights[position]) if position <= scene.query else "next"
            self.write(painter, self._under(rect).adjusted(-8, 0, 8, 0), figure, "text" if leads else "muted", CENTRE)

    def _paint_future(self, painter: QPainter, scene: Scene) -> None:
        last = max(scene.query, scene.subject.position)
        later = [rect for place, rect in self.line.places.items() if isinstance(place, int) and place > last]
        painter.setFont(self.theme.font("small"))
        if later:
            rect = self._under(later[0].united(later[-1]))
            if painter.fontMetrics().horizontalAdvance("unseen") < rect.width():
                self.write(painter, rect, "unseen", "muted", CENTRE)

    def _under(self, rect: QRect) -> QRect:
        return QRect(rect.left(), rect.bottom() + 2, rect.width(), self.theme.px(_FIGURES - 6))

    def _at(self, point: QPoint) -> int | range | None:
        places = self.line.places.items() if self._scene else ()
        return next((place for place, rect in places if rect.united(self._under(rect)).contains(point)), None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = self._at(event.position().toPoint())
        self._picks.click(self._scene, place if isinstance(place, int) else None, event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._picks.press(self._scene, event):
            super().keyPressEvent(event)
