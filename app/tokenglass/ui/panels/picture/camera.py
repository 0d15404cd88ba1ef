"""Which part of the picture is in view, and how large."""

from PySide6.QtCore import QEasingCurve, QObject, QPointF, QRectF, QSizeF, QTimer, QVariantAnimation, Signal
from PySide6.QtGui import QTransform

_GLIDE_MILLISECONDS, _REST_MILLISECONDS = 380, 120
_CLOSEST = 6.0
_MARGIN = 2


class Camera(QObject):
    """`centre` is in the picture's units, and `scale` in pixels for each. It is `free` once the user has moved it."""

    moved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.centre, self.scale, self.free = QPointF(), 1.0, False
        self.viewport, self.bounds = QSizeF(1, 1), QRectF(0, 0, 1, 1)
        self._start = self._end = (self.centre, self.scale)
        self._glide = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=_GLIDE_MILLISECONDS)
        self._glide.setEasingCurve(QEasingCurve.Type.InOutCubic)
        self._glide.valueChanged.connect(self._advance)
        self._resting = QTimer(self, singleShot=True, interval=_REST_MILLISECONDS)
        self._resting.timeout.connect(self.moved)

    @property
    def moving(self) -> bool:
        return self._resting.isActive() or self._glide.state() == QVariantAnimation.State.Running

    def transform(self, pixel_ratio: float = 1) -> QTransform:
        """From the picture to the widget. It moves by whole pixels, which keeps thin lines from shimmering."""
        shift = QPointF(self.viewport.width(), self.viewport.height()) / 2 - self.centre * self.scale
        x, y = (round(value * pixel_ratio) / pixel_ratio for value in (shift.x(), shift.y()))
        return QTransform(self.scale, 0, 0, self.scale, x, y)

    def fit(self, area: QRectF) -> float:
        room = self.viewport - QSizeF(2 * _MARGIN, 2 * _MARGIN)
        return max(min(room.width() / area.width(), room.height() / area.height()), 0.01)

    def frame(self, area: QRectF, *, glide: bool = False) -> None:
        self._glide.stop()
        self.free = False
        self._start, self._end = (self.centre, self.scale), (area.center(), self.fit(area))
        if glide and self._start != self._end:
            self._glide.start()
        else:
            self.centre, self.scale = self._end
            self.moved.emit()

    def pan(self, pixels: QPointF) -> None:
        self._move(self.centre - pixels / self.scale, self.scale)

    def zoom(self, factor: float, about: QPointF | None = None) -> None:
        """The point `about`, in pixels, stays where it is."""
        scale = min(max(self.scale * factor, self.fit(self.bounds)), max(_CLOSEST, self.scale))
        middle = QPointF(self.viewport.width(), self.viewport.height()) / 2
        offset = QPointF() if about is None else about - middle
        self._move(self.centre + offset / self.scale - offset / scale, scale)

    def _move(self, centre: QPointF, scale: float) -> None:
        """The centre stays on the picture, so that it cannot be lost."""
        self._glide.stop()
        bounds = self.bounds
        x, y = min(max(centre.x(), bounds.left()), bounds.right()), min(max(centre.y(), bounds.top()), bounds.bottom())
        self.centre, self.scale, self.free = QPointF(x, y), scale, True
        self._resting.start()
        self.moved.emit()

    def _advance(self, done: float) -> None:
        """It draws back on the way, to show where it is going."""
        (start, first), (end, last) = self._start, self._end
        away = min(abs(end.x() - start.x()) / self.bounds.height(), 1)
        self.centre = start + (end - start) * done
        self.scale = first * (last / first) ** done * (1 - 1.2 * away * done * (1 - done))
        self._resting.start()
        self.moved.emit()
