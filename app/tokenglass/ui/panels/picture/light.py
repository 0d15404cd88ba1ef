"""The light that carries a token through a board in slow motion. What it has not reached yet is dimmed."""

import itertools

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRectF, Qt, QVariantAnimation
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPen, QRadialGradient

from tokenglass.ui.panels.picture.sketch import HEIGHT, WIDTH, Sketch

_GLOW, _FADE = 18, 40


class Light(QVariantAnimation):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, startValue=0.0, endValue=1.0)

    @property
    def on(self) -> bool:
        return self.state() != QVariantAnimation.State.Stopped

    def play(self, seconds: float) -> None:
        self.stop()
        self.setDuration(round(1000 * seconds))
        self.start()

    def place(self, board: Sketch) -> tuple[QPointF, float]:
        """Where it is, and how far down the board has been reached."""
        xs, ys, shares = zip(*board.route, strict=True)
        times = list(itertools.accumulate(shares))
        now = self.currentValue() * times[-1]
        point = QPointF(float(np.interp(now, times, xs)), float(np.interp(now, times, ys)))
        passed = [y for y, time in zip(ys, times, strict=True) if time <= now]
        return point, HEIGHT if max(passed) > point.y() else point.y()

    def paint(self, painter: QPainter, board: Sketch) -> None:
        (point, reached), surface, ink = self.place(board), board.ink("surface"), board.ink("sampled")
        veil = QLinearGradient(0, reached, 0, reached + _FADE)
        glow = QRadialGradient(point, _GLOW)
        for gradient, colour, alphas in ((veil, surface, (0, 205)), (glow, ink, (190, 0))):
            for end, alpha in enumerate(alphas):
                gradient.setColorAt(end, QColor(colour.red(), colour.green(), colour.blue(), alpha))
        painter.fillRect(QRectF(-2, reached, WIDTH + 4, HEIGHT + 2 - reached), veil)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(glow)
        painter.drawEllipse(point, _GLOW, _GLOW)
        painter.setPen(QPen(surface, 1.5))
        painter.setBrush(ink)
        painter.drawEllipse(point, 6, 6)
