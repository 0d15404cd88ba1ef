"""The widget that shows the boards, and lets the mouse and the keyboard move about on them."""

import math
from collections.abc import Iterator

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QSizePolicy, QToolTip, QWidget

from tokenglass.ui.panels.chart import describe
from tokenglass.ui.panels.figure.drawing import Drawing
from tokenglass.ui.panels.picture.camera import Camera
from tokenglass.ui.panels.picture.light import Light
from tokenglass.ui.panels.picture.scene import area, corner, paint_boards, paint_links
from tokenglass.ui.panels.picture.sketch import HEIGHT, WIDTH, Part, Sketch
from tokenglass.ui.widgets.controls import announce, plain_tooltip
from tokenglass.ui.widgets.theme import Theme

ZOOM_STEP = 1.3
_KEYS = "Arrows pick a part, Enter zooms in, Backspace zooms out, O opens its panel and Space switches it off."
_Key = Qt.Key
_ARROWS: dict[int, tuple[int, int]] = {
    _Key.Key_Left: (-1, 0),
    _Key.Key_Right: (1, 0),
    _Key.Key_Up: (0, -1),
    _Key.Key_Down: (0, 1),
}
_ZOOMS: dict[int, float] = {_Key.Key_Plus: ZOOM_STEP, _Key.Key_Equal: ZOOM_STEP, _Key.Key_Minus: 1 / ZOOM_STEP}
_PAN_PIXELS, _DENSE = 60, 1.5
_LEAST_HEIGHT = 350  # With less room the panel scrolls, so that a projector’s zoom still enlarges the picture.
_NEIGHBOURS_COST = 0.8  # Boards are shown together if that leaves them this share of their size.


class Canvas(QWidget):
    """`current` is the board that the camera frames, with its neighbours where there is room for them.

    At rest the boards are painted as shapes and text. While anything moves they are copied from images, for speed.
    """

    picked = Signal()
    activated = Signal()
    reached = Signal(QPointF)
    """The keyboard has moved to this point of the widget."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.boards: list[Sketch] = []
        self.current = 0
        self.camera, self.light = Camera(self), Light(self)
        self._pick: tuple[int, str] | None = None  # By board and name, so that it outlasts a new token.
        self._images: dict[int, QImage] = {}
        self._pressed: QPointF | None = None
        self._dragging = False
        self.setAccessibleName("Picture of the model")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        for signal in (self.camera.moved, self.light.valueChanged, self.light.finished):
            signal.connect(self._repaint_soon)
        theme.changed.connect(self.updateGeometry)

    @property
    def part(self) -> Part | None:
        """The one that is picked."""
        board, name = self._pick or (0, "")
        parts = self.boards[board].parts if board < len(self.boards) else []
        return next((part for part in parts if part.name == name), None)

    def show_boards(self, boards: list[Sketch], current: int) -> None:
        glide = bool(self.boards) and current != self.current
        self.boards, self.current, self._images = boards, current, {}
        self.camera.bounds = area(range(max(len(boards), 1)))
        if self._pick and glide and self._pick[0] not in self.framed():
            self._pick = None
        if glide or not (self.camera.free or self.camera.moving):
            self.fit(glide=glide)
        describe(self, self._spoken())
        self.update()

    def framed(self) -> range:
        alone = self.camera.fit(area(range(1)))
        return self._around(max(n for n in (1, 2, 3) if self.camera.fit(area(range(n))) >= _NEIGHBOURS_COST * alone))

    def fit(self, *, glide: bool = True) -> None:
        self.camera.frame(area(self.framed()), glide=glide)

    def pick(self, name: str, board: int | None = None) -> None:
        self._pick = self.current if board is None else board, name
        describe(self, self._spoken())
        self.update()
        self.picked.emit()

    def point_of(self, part: Part, board: int | None = None) -> QPointF:
        """Where its middle is in the widget."""
        return self._transform().map(part.rect.center() + corner(self.current if board is None else board))

    def drawing(self, width: int) -> Drawing:
        """For a figure: at least two boards, which have the shape of a slide."""
        shown = self._around(max(len(self.framed()), 2))
        boards, place, zoom = self.boards, area(shown), self._theme.zoom

        def paint(painter: QPainter) -> None:
            painter.scale(zoom, zoom)
            painter.translate(-place.topLeft())
            paint_boards(painter, boards, shown)
            paint_links(painter, boards, shown)

        return Drawing((place.size() * zoom).toSize(), paint)

    def minimumSizeHint(self) -> QSize:
        return QSize(1, self._theme.px(_LEAST_HEIGHT))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self._theme.colour("surface"))
            if not self.boards:
                return
            transform, shown = self._transform(), self._shown()
            view = transform.inverted()[0].mapRect(QRectF(self.rect()))
            painter.setTransform(transform)
            for index in shown:
                if not view.intersects(area(range(index, index + 1))):
                    continue
                if self.camera.moving or (self.light.on and not self.camera.free):
                    self._copy(painter, index)
                else:
                    paint_boards(painter, self.boards, range(index, index + 1))
            paint_links(painter, self.boards, shown)
            if self._pick and self._pick[0] in shown and (part := self.part):
                painter.setPen(QPen(self._theme.colour("accent"), 2))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(part.rect.translated(corner(self._pick[0])), 3, 3)
            if self.light.on:
                painter.translate(corner(self.current))
                self.light.paint(painter, self.boards[self.current])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.camera.viewport, self._images = QSizeF(self.size()), {}
        self.fit(glide=False)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            found = self._find(QPointF(event.pos()))
            QToolTip.showText(
                event.globalPos(), plain_tooltip(f"{found[1].name}\n{found[1].text}") if found else "", self
            )
            return True
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.camera.zoom(1 + event.value(), event.position())
            return True
        # Someone who tabs here must see where the keyboard is.
        by_keyboard = self.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)
        if event.type() == QEvent.Type.FocusIn and by_keyboard and self.boards and not self.part:
            self.pick(self.boards[self.current].parts[0].name)
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed, self._dragging = event.position() if event.button() == Qt.MouseButton.LeftButton else None, False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None:
            step = event.position() - self._pressed
            if self._dragging or step.manhattanLength() >= QApplication.startDragDistance():
                self._pressed, self._dragging = event.position(), True
                self.setCursor(Qt.CursorShape.ClosedHandCursor)
                self.camera.pan(step)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None and not self._dragging:
            found = self._find(event.position())
            self.pick(*((found[1].name, found[0]) if found else ("", None)))
        self._pressed = None
        self.unsetCursor()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if found := self._find(event.position()):
            self.pick(found[1].name, found[0])
            self.activated.emit()
        else:
            self.fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Until the picture has been moved, a plain wheel is left to scroll the panel."""
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.camera.zoom(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())
        elif self.camera.free:
            self.camera.pan(QPointF(event.angleDelta() / 2 if event.pixelDelta().isNull() else event.pixelDelta()))
        else:
            event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in _ARROWS and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.camera.pan(QPointF(*_ARROWS[key]) * -_PAN_PIXELS)
        elif key in _ARROWS and self.boards:
            self._step(*_ARROWS[key])
        elif key in _ZOOMS:
            self.camera.zoom(_ZOOMS[key])
        elif key == _Key.Key_0:
            self.fit()
        elif key in (_Key.Key_Return, _Key.Key_Enter):
            self.activated.emit()
        else:
            super().keyPressEvent(event)

    def _spoken(self) -> Iterator[str]:
        """The picked part, and then the current board."""
        for board in self.boards[self.current :][:1]:
            yield f"{self.part or f'{board.title}.'} {_KEYS}"
            yield from map(str, sorted(board.parts, key=_fineness))

    def _repaint_soon(self) -> None:
        self.update()

    def _transform(self) -> QTransform:
        return self.camera.transform(self.devicePixelRatioF())

    def _around(self, count: int) -> range:
        """Up to this many boards: the current one, those that lead to it, and then those that follow."""
        first = max(self.current + 1 - count, 0)
        return range(first, min(first + count, max(len(self.boards), 1)))

    def _shown(self) -> range:
        return range(len(self.boards)) if self.camera.free or self.camera.moving else self.framed()

    def _find(self, pixel: QPointF) -> tuple[int, Part] | None:
        point = self._transform().inverted()[0].map(pixel)
        found = ((index, self.boards[index].part_at(point - corner(index))) for index in self._shown() if self.boards)
        return next(((index, part) for index, part in found if part), None)

    def _step(self, x: int, y: int) -> None:
        """Pick the nearest part in that direction."""
        start, board = self.part, self._pick[0] if self._pick and self.part else self.current
        parts = self.boards[board].parts
        part = min(parts, key=lambda other: _distance(start.rect, other.rect, x, y)) if start else parts[0]
        if start and _distance(start.rect, part.rect, x, y) == math.inf:
            return
        self.pick(part.name, board)
        announce(self, str(part))
        if not QRectF(self.rect()).contains(point := self.point_of(part, board)):
            self.camera.pan(QRectF(self.rect()).center() - point)
        self.reached.emit(self.point_of(part, board))

    def _copy(self, painter: QPainter, index: int) -> None:
        density = self.camera.fit(area(self.framed())) * self.devicePixelRatioF()
        if index not in self._images:
            size = QSize(math.ceil(WIDTH * density), math.ceil(HEIGHT * density))
            self._images[index] = image = QImage(size, QImage.Format.Format_RGB32)
            image.fill(self._theme.colour("surface"))
            with QPainter(image) as own:
                own.scale(density, density)
                self.boards[index].paint(own)
        image = self._images[index]
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        # On a dense screen, smoothing four times the pixels would halve the frame rate and hardly show.
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.devicePixelRatioF() < _DENSE)
        painter.drawImage(QRectF(corner(index), QSizeF(image.size()) / density), image)


def _fineness(part: Part) -> int:
    """Layers are many, and heads are hundreds, so they are spoken after the rest."""
    return 0 if part.inside is None else 1 if part.inside.head is None else 2


def _distance(start: QRectF, end: QRectF, x: int, y: int) -> float:
    """From one part to another in a direction. Going sideways counts for more, and going backwards is no way."""
    offset = end.center() - start.center()
    ahead = offset.x() * x + offset.y() * y
    gaps = (
        max(end.left() - start.right(), start.left() - end.right()),
        max(end.top() - start.bottom(), start.top() - end.bottom()),
    )
    along, across = gaps if x else gaps[::-1]
    if ahead < 1 or (along < -1 and not (start.contains(end) or end.contains(start))):
        return math.inf
    return max(along, 0) + (20 + 3 * across if across > -1 else 0) + offset.manhattanLength() / 100
