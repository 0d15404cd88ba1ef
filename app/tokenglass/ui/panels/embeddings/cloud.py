"""Points in three dimensions that turn and zoom, drawn with QPainter alone."""

import math
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QLineF, QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenglass.insight.projection import Point, WordMap
from tokenglass.insight.vocabulary import abridged
from tokenglass.ui.panels.chart import describe
from tokenglass.ui.panels.embeddings.labels import Pixels, place_labels
from tokenglass.ui.panels.figure.drawing import Drawing
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import signed

_START = (0.45, 0.3)
_KEY_TURN, _DRAG_TURN, _ZOOM_STEP = 0.08, 0.008, 1.2
_MIN_ZOOM, _MAX_ZOOM = 0.5, 16.0
_SHADES, _ALL_NAMED = 5, 30
_CROWD = 120  # With more points than this, dots are small and labels stay close to them.
_FLOOR_LINES = np.array([[(t, -1), (t, 1), (-1, t), (1, t)] for t in np.linspace(-1, 1, 7)]).reshape(-1, 2)


def point_name(point: Point) -> str:
    """A star flags a word of several tokens."""
    return abridged(point.term.word, 18) + "*" * point.term.split


class Cloud(QWidget):
    """The map of words, as points that can be turned in three dimensions.

    Dots and labels are drawn once and then copied, which is what lets 500 of them turn smoothly.
    """

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._points: tuple[Point, ...] = ()
        self._places = np.zeros((0, 3))
        self._marked: int | None = None
        self._hovered: int | None = None
        self._grip: QPointF | None = None
        self._dots: dict[tuple[str, int], QPixmap] = {}
        self._labels: list[QPixmap] = []
        self._widths = np.zeros(0, np.int64)
        self._kinds: list[str] = []
        self._reach = (1.0, 1.0)
        self._screen = np.zeros((0, 2))
        self.label_boxes: dict[int, QRect] = {}
        self.setAccessibleName(
            "A map of words in three dimensions. Arrow keys turn it, plus and minus zoom, Home resets"
        )
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        theme.changed.connect(self._forget_drawings)
        self.reset_view()

    def show_map(self, word_map: WordMap, marked: int | None = None) -> None:
        self._points, self._marked, self._hovered = word_map.points, marked, None
        places = word_map.places - (word_map.places.max(axis=0) + word_map.places.min(axis=0)) / 2
        self._places = places / max(float(np.linalg.norm(places, axis=1).max()), 1e-12)
        # How far a point can get from the middle, across and up, while the map turns at its first tilt.
        radii, tilt = np.hypot(self._places[:, 0], self._places[:, 2]), _START[1]
        heights = np.abs(self._places[:, 1]) * math.cos(tilt) + radii * math.sin(tilt)
        self._reach = max(float(radii.max()), 0.1), max(float(heights.max()), 0.1)
        self._kinds = [self._kind(index) for index in range(len(self._points))]
        self._screen = np.zeros((0, 2))
        placed = zip(self._points, word_map.places.tolist(), strict=True)
        describe(self, (f"{point_name(point)} at {', '.join(map(signed, place))}" for point, place in placed))
        self._forget_drawings()

    def reset_view(self) -> None:
        (self.yaw, self.pitch), self.zoom = _START, 1.0
        self._centre = QPointF()
        self.update()

    def turn(self, yaw: float, pitch: float) -> None:
        self.yaw, self.pitch = self.yaw + yaw, min(max(self.pitch + pitch, -math.pi / 2), math.pi / 2)
        self._hovered = None
        self.update()

    def magnify(self, factor: float, towards: QPointF | None = None) -> None:
        """What is under `towards` stays there. Zooming out drifts back to the middle."""
        before, self.zoom = self.zoom, min(max(self.zoom * factor, _MIN_ZOOM), _MAX_ZOOM)
        if self.zoom > before:
            anchor = towards - QRectF(self.rect()).center() if towards else QPointF()
            self._centre = anchor + (self._centre - anchor) * (self.zoom / before)
        else:
            self._centre *= (self.zoom - 1) / (before - 1) if self.zoom > 1 else 0
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(self._theme.px(200), self._theme.px(100))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grip = event.position()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grip = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset_view()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = event.position()
        if self._grip is not None:
            moved, self._grip = at - self._grip, at
            self.turn(moved.x() * _DRAG_TURN, moved.y() * _DRAG_TURN)
        elif len(self._screen):
            distances = np.hypot(*(self._screen - (at.x(), at.y())).T)
            self._hover(int(distances.argmin()) if distances.min() < self._theme.px(10) else None)

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.magnify(_ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match event.key():
            case Qt.Key.Key_Left | Qt.Key.Key_Right as key:
                self.turn(_KEY_TURN if key == Qt.Key.Key_Right else -_KEY_TURN, 0)
            case Qt.Key.Key_Up | Qt.Key.Key_Down as key:
                self.turn(0, _KEY_TURN if key == Qt.Key.Key_Down else -_KEY_TURN)
            case Qt.Key.Key_Plus | Qt.Key.Key_Equal:
                self.magnify(_ZOOM_STEP)
            case Qt.Key.Key_Minus:
                self.magnify(1 / _ZOOM_STEP)
            case Qt.Key.Key_Home:
                self.reset_view()
            case _:
                super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._paint(painter, self.size(), copied=True)

    def drawing(self, width: int) -> Drawing:
        """For a figure, in which dots and labels are shapes and text."""
        size = QSize(width, max(self.height(), width * 2 // 3))
        return Drawing(size, partial(self._paint, size=size, copied=False))

    def _paint(self, painter: QPainter, size: QSize, *, copied: bool) -> None:
        theme, area = self._theme, QRect(QPoint(), size)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(theme.colour("accent" if self.hasFocus() else "border"))
        painter.drawRoundedRect(QRectF(area).adjusted(0.5, 0.5, -0.5, -0.5), theme.px(6), theme.px(6))
        if not self._points:
            return
        painter.setClipRect(area.adjusted(2, 2, -2, -2))
        if not self._labels or self._labels[0].devicePixelRatio() != self.devicePixelRatioF():
            self._draw_once()
        screen, depths = self._project(self._places, size)
        self._paint_lines(painter, screen, size)
        dots = np.rint(screen).astype(np.int64)
        shades = np.clip((depths + 1) / 2 * _SHADES, 0, _SHADES - 1).astype(int).tolist()
        corners = (dots - theme.px(8)).tolist()
        for index in np.argsort(depths).tolist():
            x, y = corners[index]
            if copied:
                painter.drawPixmap(QPoint(x, y), self._dots[self._kinds[index], shades[index]])
            else:
                self._paint_dot(painter, QPoint(x, y), self._kinds[index], shades[index])
        boxes = self._paint_labels(painter, dots, size, copied=copied)
        if copied:
            self._screen, self.label_boxes = screen, boxes

    def _hover(self, index: int | None) -> None:
        if index != self._hovered:
            self._hovered = index
            self.update()

    def _project(self, places: NDArray[np.float64], size: QSize) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Screen positions `[points, 2]`, and depths from -1 (far) to 1. Perspective would falsify distances."""
        x, y, z = places.T
        across, away = x * math.cos(self.yaw) + z * math.sin(self.yaw), z * math.cos(self.yaw) - x * math.sin(self.yaw)
        up = y * math.cos(self.pitch) - away * math.sin(self.pitch)
        room = size.width() / 2 - self._theme.px(24), size.height() / 2 - self._theme.px(14)
        scale = self.zoom * min(room[0] / self._reach[0], room[1] / self._reach[1])
        centre = QPointF(size.width(), size.height()) / 2 + self._centre
        screen = np.stack([centre.x() + across * scale, centre.y() - up * scale], axis=1)
        return screen, away * math.cos(self.pitch) + y * math.sin(self.pitch)

    def _paint_lines(self, painter: QPainter, places: NDArray[np.float64], size: QSize) -> None:
        """A floor through the middle shows how the map is turned, and a line ties a neighbour to its word."""
        floor = self._project(np.insert(_FLOOR_LINES * 0.7 * self._reach[0], 1, 0, axis=1), size)[0].reshape(-1, 4)
        painter.setPen(QPen(self._theme.colour("raised"), 0))
        painter.drawLines([QLineF(*line) for line in floor.tolist()])
        screen = places.tolist()
        painter.setPen(QPen(self._theme.colour("border"), 0))
        painter.drawLines(
            [QLineF(*screen[i], *screen[point.near]) for i, point in enumerate(self._points) if point.near is not None]
        )

    def _paint_labels(self, painter: QPainter, dots: Pixels, size: QSize, *, copied: bool) -> dict[int, QRect]:
        height, px = self._theme.px(16), self._theme.px
        first = [index for index in (self._marked, self._hovered) if index is not None]
        if self._points[-1].near is not None or len(dots) <= _ALL_NAMED:
            first += [index for index, point in enumerate(self._points) if point.near is None]
        room, roam = (size.width() - 2, size.height() - 2), len(dots) <= _CROWD
        spots = place_labels(dots, self._widths, first, size=room, height=height, radius=px(4), roam=roam)
        boxes = {index: QRect(*spot, self._widths.item(index), height) for index, spot in spots.items()}
        painter.setPen(QPen(self._theme.colour("faint"), 0))
        for index, box in boxes.items() if roam else ():
            x, y = dots[index].tolist()
            if not box.adjusted(-px(4), 0, px(4), 0).contains(x, box.top()) and not box.top() <= y <= box.bottom():
                painter.drawLine(x, y, min(max(x, box.left()), box.right()), box.center().y())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for index, box in boxes.items():
            if copied:
                painter.drawPixmap(box.topLeft(), self._labels[index])
            else:
                self._paint_label(painter, box, index)
        if copied and self._hovered in boxes:
            painter.setPen(self._theme.colour("accent"))
            painter.drawRoundedRect(boxes[self._hovered], 3, 3)
        return boxes

    def _kind(self, index: int) -> str:
        point = self._points[index]
        if index == self._marked:
            return "marked"
        return "split" if point.term.split else "word" if point.near is None else "neighbour"

    def _forget_drawings(self) -> None:
        self._labels = []
        self.update()

    def _draw_once(self) -> None:
        kinds, px = ("word", "split", "neighbour", "marked"), self._theme.px
        self._dots = {key: self._blank(2 * px(8), 2 * px(8)) for key in product(kinds, range(_SHADES))}
        for key, pixmap in self._dots.items():
            with QPainter(pixmap) as painter:
                self._paint_dot(painter, QPoint(), *key)
        widths = [
            QFontMetrics(self._font(kind)).horizontalAdvance(point_name(point)) + px(4)
            for kind, point in zip(self._kinds, self._points, strict=True)
        ]
        self._widths, self._labels = np.array(widths), [self._blank(width, px(16)) for width in widths]
        for index, pixmap in enumerate(self._labels):
            with QPainter(pixmap) as painter:
                self._paint_label(painter, QRect(0, 0, widths[index], px(16)), index)

    def _blank(self, width: int, height: int) -> QPixmap:
        pixmap = QPixmap(QSize(width, height) * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(Qt.GlobalColor.transparent)
        return pixmap

    def _font(self, kind: str) -> QFont:
        return self._theme.font("small", bold=kind != "neighbour" and self._points[-1].near is not None)

    def _paint_dot(self, painter: QPainter, corner: QPoint, kind: str, shade: int) -> None:
        """Nearer dots are larger and stronger."""
        theme, near = self._theme, shade / (_SHADES - 1)
        colour = theme.colour({"neighbour": "muted", "marked": "text"}.get(kind, "vocabulary"))
        colour.setAlphaF(1 if kind == "marked" else 0.45 + 0.55 * near)
        small = kind == "neighbour" or (kind == "word" and len(self._points) > _CROWD)
        radius = theme.zoom * ((1.8 if small else 3) + 1.4 * near)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(colour, 1.5) if kind in ("split", "marked") else Qt.PenStyle.NoPen)
        painter.setBrush({"split": theme.colour("surface"), "marked": theme.colour("highlight")}.get(kind, colour))
        painter.drawEllipse(QPointF(corner) + QPointF(theme.px(8), theme.px(8)), radius, radius)

    def _paint_label(self, painter: QPainter, box: QRect, index: int) -> None:
        theme, kind = self._theme, self._kinds[index]
        plate = theme.colour("highlight" if kind == "marked" else "surface")
        plate.setAlphaF(0.85)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(plate)
        painter.drawRoundedRect(box, 3, 3)
        painter.setFont(self._font(kind))
        painter.setPen(theme.colour("muted" if kind == "neighbour" else "text"))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, point_name(self._points[index]))
