"""One board of the picture: strokes that can be painted at any scale, and the parts that can be picked on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen

from tokenglass.model.changes import Component
from tokenglass.ui.panels.picture.snapshot import Place
from tokenglass.ui.widgets.controls import CENTRE, LEFT
from tokenglass.ui.widgets.theme import Theme

WIDTH, HEIGHT = 480, 540
"""In the picture's own units, which are pixels when it is shown at 100%."""

Point = tuple[float, float]


@dataclass(frozen=True)
class Part:
    """Something that can be picked. `name` is unique on its board, and `text` gives its figures in a sentence or two.

    `panel` is the title of the panel that explains it, `component` what switches it off, and `inside` its own board.
    """

    name: str
    text: str
    rect: QRectF
    panel: str
    component: Component | None = None
    inside: Place | None = None

    def __str__(self) -> str:
        return f"{self.name}. {self.text}"


class Sketch:
    """A board's drawing. Colours are the theme's names, and a `strength` below 1 lets the surface show through.

    `route` is the token's way in slow motion: each point, with the share of the time that it takes to get there.
    `opening` is the area that the next board magnifies.
    """

    def __init__(self, theme: Theme, title: str) -> None:
        self.title, self._theme = title, theme
        self.parts: list[Part] = []
        self.words: list[str] = []
        self.route: list[tuple[float, float, float]] = []
        self.opening = QRectF()
        self._strokes: list[Callable[[QPainter], object]] = []
        self._fonts: dict[tuple[int, bool, bool], tuple[QFont, QFontMetricsF]] = {}
        self._inks: dict[tuple[str, int], QColor] = {}
        self.text(QRectF(0, 0, WIDTH, 18), title, size=13, bold=True)

    def paint(self, painter: QPainter) -> None:
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        for stroke in self._strokes:
            stroke(painter)

    def part_at(self, point: QPointF) -> Part | None:
        """The smallest, where one lies on another."""
        under = (part for part in self.parts if part.rect.contains(point))
        return min(under, key=lambda part: part.rect.width() * part.rect.height(), default=None)

    def ink(self, colour: str, strength: float = 1) -> QColor:
        """It is opaque, so that a figure looks the same on any slide."""
        key = colour, round(64 * min(max(strength, 0), 1))
        if key not in self._inks:
            self._inks[key] = _blend(self._theme.colour("surface").rgb(), self._theme.colour(colour).rgb(), key[1] / 64)
        return self._inks[key]

    def measure(self, text: str, size: int = 11, *, mono: bool = False, bold: bool = False) -> float:
        return self._font(size, mono, bold)[1].horizontalAdvance(text)

    def text(
        self,
        rect: QRectF,
        text: str,
        colour: str = "text",
        *,
        size: int = 11,
        align: Qt.AlignmentFlag = LEFT,
        bold: bool = False,
        mono: bool = False,
        upwards: bool = False,
    ) -> None:
        """One line, cut short if it does not fit."""
        font, metrics = self._font(size, mono, bold)
        room = rect.height() if upwards else rect.width()
        shown, ink = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room + 0.5), self.ink(colour)
        spare = room - metrics.horizontalAdvance(shown)
        indent = spare if align & Qt.AlignmentFlag.AlignRight else spare / 2 * (align == CENTRE)
        start = QPointF(indent - room / 2, round(metrics.capHeight() / 2))
        self.words.append(shown)

        def stroke(painter: QPainter) -> None:
            painter.setFont(font)
            painter.setPen(ink)
            if upwards:
                painter.save()
                painter.translate(rect.center())
                painter.rotate(-90)
                painter.drawText(start, shown)
                painter.restore()
            else:
                painter.drawText(rect.center() + start, shown)

        self._strokes.append(stroke)

    def heading(
        self, rect: QRectF, title: str, note: str, colour: str = "text", align: Qt.AlignmentFlag = LEFT
    ) -> None:
        """A bold line over a quiet one, in the top 28 units of `rect`."""
        self.text(QRectF(rect.x(), rect.y(), rect.width(), 14), title, colour, bold=True, align=align)
        self.text(QRectF(rect.x(), rect.y() + 14, rect.width(), 14), note, "muted", size=10, align=align)

    def box(
        self, rect: QRectF, fill: QColor | None, edge: QColor | None = None, radius: float = 3, *, dashed: bool = False
    ) -> None:
        pen = QPen(edge, 1, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine) if edge else _NO_PEN
        inner = rect.adjusted(0.5, 0.5, -0.5, -0.5) if edge else rect
        self._draw(pen, fill, lambda painter: painter.drawRoundedRect(inner, radius, radius))

    def card(self, rect: QRectF, colour: str) -> None:
        self.box(rect, self.ink(colour, 0.07), self.ink(colour, 0.35), 7)

    def cells(self, cells: Sequence[tuple[QRectF, QColor]]) -> None:
        """Many small rectangles, which are quick to paint."""

        def stroke(painter: QPainter) -> None:
            for rect, ink in cells:
                painter.fillRect(rect, ink)

        self._strokes.append(stroke)

    def disc(self, centre: Point, radius: float, fill: QColor | None, edge: QColor | None = None) -> None:
        pen = QPen(edge, 1.2) if edge else _NO_PEN
        self._draw(pen, fill, lambda painter: painter.drawEllipse(QPointF(*centre), radius, radius))

    def line(self, points: Sequence[Point], ink: QColor, width: float = 1.2, *, arrow: bool = False) -> None:
        """Its corners are rounded."""
        corners = [QPointF(*point) for point in points]
        tip, last = corners[-1], QLineF(corners[-1], corners[-2])
        if arrow:
            corners[-1] = last.pointAt(min((3 + width) / last.length(), 1))
        path = QPainterPath(corners[0])
        for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False):
            entry, leaving = (QLineF(corner, other) for other in (before, after))
            radius = min(12, entry.length() / 2, leaving.length() / 2)
            path.lineTo(entry.pointAt(radius / entry.length()))
            path.quadTo(corner, leaving.pointAt(radius / leaving.length()))
        path.lineTo(corners[-1])
        pen = QPen(ink, width, c=Qt.PenCapStyle.RoundCap)
        self._draw(pen, None, lambda painter: painter.drawPath(path))
        if arrow:
            wings = [tip + QLineF.fromPolar(4.5 + 1.4 * width, last.angle() + turn).p2() for turn in (-30, 30)]
            self._draw(_NO_PEN, ink, lambda painter: painter.drawPolygon([tip, *wings]))

    def pointers(self, tips: Sequence[Point], reach: float, size: float, ink: QColor) -> None:
        """Small level arrows of one length, which point left if `reach` is negative."""
        path, back = QPainterPath(), math.copysign(1.6 * size, reach)
        for x, y in tips:
            edge = [(x, 0), (x - back, size), (x - back, 0.4), (x - reach, 0.4)]
            path.addPolygon([QPointF(at, y + side * off) for side in (1, -1) for at, off in edge[::side]])
        self._draw(_NO_PEN, ink, lambda painter: painter.drawPath(path))

    def chip(self, rect: QRectF, token: str, colour: str = "", *, dashed: bool = False) -> None:
        """A token. With a `colour` it stands out."""
        fill, edge = (self.ink(colour, 0.12), self.ink(colour)) if colour else (self.ink("raised"), None)
        self.box(rect, fill, edge, 4, dashed=dashed)
        self.text(rect.adjusted(3, 0, -3, 0), token, align=CENTRE, mono=True)

    def chip_width(self, token: str, most: float) -> float:
        return min(max(math.ceil(self.measure(token, mono=True)) + 10, 20), most)

    def vector(self, rect: QRectF, numbers: NDArray[Any], colour: str, largest: float = 0) -> None:
        """A bar for each number, up or down from the middle. The `largest`, by default its own, reaches the edge."""
        pitch, middle = rect.width() / len(numbers), rect.center().y()
        ink = self.ink(colour)
        heights = numbers * (rect.height() / 2 / (largest or float(np.abs(numbers).max()) or 1))
        bars = [
            (QRectF(rect.x() + index * pitch, middle - max(height, 0), pitch * 0.72, abs(height)), ink)
            for index, height in enumerate(heights.tolist())
        ]
        self.cells([(QRectF(rect.x(), middle - 0.25, rect.width(), 0.5), self.ink(colour, 0.4)), *bars])

    def dial(self, centre: Point, radius: float, angle: float) -> None:
        """The sign of position: a hand that has turned by `angle`."""
        self.disc(centre, radius, self.ink("surface"), self.ink("text"))
        reach = radius - 1.8
        self.line(
            [centre, (centre[0] + reach * math.sin(angle), centre[1] - reach * math.cos(angle))], self.ink("text")
        )

    def cross_out(self, rect: QRectF) -> None:
        """The sign of a part that is switched off."""
        self.box(rect, self.ink("changed_fill"), self.ink("changed"), 1.5)
        self.line([(rect.left() + 1, rect.bottom() - 1), (rect.right() - 1, rect.top() + 1)], self.ink("changed"), 1)

    def ramp(self, rect: QRectF, colour: str) -> None:
        """The legend of `tint`."""
        step = rect.width() / 8
        cells = [QRectF(rect.x() + index * step, rect.y(), step, rect.height()) for index in range(8)]
        self.cells([(cell, self.tint(colour, index / 7)) for index, cell in enumerate(cells)])

    def tint(self, colour: str, share: float) -> QColor:
        return self.ink(colour, 0.07 + 0.93 * share)

    def _draw(self, pen: QPen, fill: QColor | None, shape: Callable[[QPainter], object]) -> None:
        brush = QBrush(fill) if fill else QBrush()

        def stroke(painter: QPainter) -> None:
            painter.setPen(pen)
            painter.setBrush(brush)
            shape(painter)

        self._strokes.append(stroke)

    def _font(self, size: int, mono: bool, bold: bool) -> tuple[QFont, QFontMetricsF]:
        if (size, mono, bold) not in self._fonts:
            font = self._theme.font(mono=mono, bold=bold)
            font.setPixelSize(size)
            font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # Hinted widths do not scale.
            self._fonts[size, mono, bold] = font, QFontMetricsF(font)
        return self._fonts[size, mono, bold]


_NO_PEN = QPen(Qt.PenStyle.NoPen)


def _blend(under: int, over: int, share: float) -> QColor:
    channels = ((under >> shift & 255, over >> shift & 255) for shift in (16, 8, 0))
    return QColor(*(round(low + (high - low) * share) for low, high in channels))
