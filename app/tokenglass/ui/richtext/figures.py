"""Puts a formula's picture in the place of its source, and paints it.

The document holds only a blank image of the right size. The picture is painted over that for the screen and the colours
of the moment, so it is sharp at any scale.
"""

import math
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QImage,
    QPainter,
    QPixmap,
    QPixmapCache,
    QTextCharFormat,
    QTextDocument,
    QTextImageFormat,
)
from PySide6.QtSvg import QSvgRenderer

from tokenglass.ui.richtext.blocks import Block, Figure, Run
from tokenglass.ui.richtext.formats import Formats
from tokenglass.ui.richtext.maths.pictures import UNITS_PER_EM
from tokenglass.ui.richtext.maths.typesetter import TYPESETTER, Missing

_OBJECT = "\ufffc"
_BLANK = "blank:formula"
# A formula that is too wide shrinks to fit. Below this scale its source, which can wrap, is easier to read.
_SMALLEST_SCALE = 0.6
# In ems: the space at either side, and the ink that may lie outside a formula's box.
_SIDE, _OVERHANG = 0.06, 0.3


def with_figures(block: Block, formats: Formats, width: float) -> tuple[Block, bool]:
    """The block as it can be shown now, and whether any of its formulas is still being typeset."""
    size, room, pending = formats.formula_size(block), formats.room_for_formula(block, width), False

    def shown(run: Run) -> Run:
        nonlocal pending
        if not run.formula:
            return run
        picture = TYPESETTER.picture(run.formula)
        if isinstance(picture, Missing):
            pending |= picture is Missing.PENDING
            return run
        fitting = min(size, room / (picture.width + 2 * _SIDE))
        return run._replace(text=_OBJECT, figure=Figure(picture, fitting)) if fitting >= size * _SMALLEST_SCALE else run

    return replace(block, cells=tuple(tuple(map(shown, cell)) for cell in block.cells)), pending


def placeholder(document: QTextDocument, figure: Figure, formats: Formats) -> QTextImageFormat:
    blank = QImage(1, 1, QImage.Format.Format_ARGB32_Premultiplied)
    blank.fill(Qt.GlobalColor.transparent)
    document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(_BLANK), blank)
    picture, size = figure
    result = QTextImageFormat()
    result.setName(_BLANK)
    result.setFont(formats.font)
    result.setWidth(max(1, round((picture.width + 2 * _SIDE) * size)))
    # No alignment of Qt's takes a depth. This one centres the image a quarter of the x-height above the baseline.
    result.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignMiddle)
    middle = QFontMetricsF(formats.font).xHeight() / 4
    reach = max(picture.ascent * size - middle, picture.descent * size + middle) + formats.steps(0.75)
    result.setHeight(2 * math.ceil(reach) if formats.is_tall(figure) else formats.em)
    return result


def paint_figure(painter: QPainter, figure: Figure, origin: QPointF, colour: QColor) -> None:
    """`origin` is the left end of the placeholder, on the baseline."""
    picture, size = figure
    ratio = painter.device().devicePixelRatioF()
    scale = size * ratio
    # Whole pixels above the baseline and left of the origin, so that the ink is not resampled.
    above, left = math.ceil((picture.ascent + _OVERHANG) * scale), math.ceil(_OVERHANG * scale)
    key = f"formula {hash(picture.svg)} {scale} {ratio} {colour.rgba()}"
    pixmap = QPixmap()
    if not QPixmapCache.find(key, pixmap):
        width, below = (picture.width + _SIDE + _OVERHANG) * scale, (picture.descent + _OVERHANG) * scale
        pixmap = QPixmap(left + math.ceil(width), above + math.ceil(below))
        pixmap.fill(Qt.GlobalColor.transparent)
        renderer = QSvgRenderer(picture.svg)
        with QPainter(pixmap) as ink:
            ink.translate(left + (_SIDE - picture.left) * scale, above)
            ink.scale(scale / UNITS_PER_EM, scale / UNITS_PER_EM)
            renderer.render(ink, renderer.viewBoxF())
            ink.resetTransform()
            ink.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
            ink.fillRect(QRectF(pixmap.rect()), colour)
        pixmap.setDevicePixelRatio(ratio)
        QPixmapCache.insert(key, pixmap)
    painter.drawPixmap(QPointF(round(origin.x() * ratio) - left, round(origin.y() * ratio) - above) / ratio, pixmap)
