"""Drawings: things of a known size that paint themselves, and the ways to put them together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from tokenglass.text.legible import legible


@dataclass(frozen=True)
class Drawing:
    """`paint` draws from (0, 0) to `size`, in the pixels that widgets use."""

    size: QSize
    paint: Callable[[QPainter], object]


NOTHING = Drawing(QSize(0, 0), lambda _: None)


def placed(parts: Sequence[tuple[QPoint, Drawing]]) -> Drawing:
    """Each part with its top left corner at its point."""
    whole = QSize(0, 0)
    for corner, part in parts:
        whole = whole.expandedTo(part.size + QSize(corner.x(), corner.y()))
    return Drawing(whole, partial(_paint_parts, parts))


def stacked(parts: Iterable[Drawing], gap: int) -> Drawing:
    """One under another. An empty part takes no room."""
    places, top = [], 0
    for part in parts:
        if not part.size.isEmpty():
            places.append((QPoint(0, top), part))
            top += part.size.height() + gap
    return placed(places)


def paragraph(
    text: str, font: QFont, colour: QColor, width: int, align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft
) -> Drawing:
    """Plain text, wrapped to `width`."""
    if not text:
        return NOTHING
    text, metrics = legible(text), QFontMetrics(font)
    too_long = any(metrics.horizontalAdvance(word) > width for word in text.split())
    flags = align.value | (Qt.TextFlag.TextWrapAnywhere if too_long else Qt.TextFlag.TextWordWrap).value
    area = QRect(0, 0, width, metrics.boundingRect(QRect(0, 0, width, 0), flags, text).height())

    def paint(painter: QPainter) -> None:
        painter.setFont(font)
        painter.setPen(colour)
        painter.drawText(area, flags | Qt.TextFlag.TextDontClip.value, text)

    return Drawing(area.size(), paint)


def _paint_parts(parts: Sequence[tuple[QPoint, Drawing]], painter: QPainter) -> None:
    for corner, part in parts:
        painter.save()
        painter.translate(corner)
        part.paint(painter)
        painter.restore()
