"""The layout of a figure: its title, the chart, the legend, a note, and the caption that says where it came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from tokenglass.ui.panels.figure.drawing import NOTHING, Drawing, paragraph, placed, stacked
from tokenglass.ui.panels.figure.origin import Origin
from tokenglass.ui.widgets.theme import Theme

_MARGIN, _GAP = 24, 12
_HEAD, _TAIL = 120, 240  # What is kept of a long line of the caption. The end is nearest to the token.


@dataclass(frozen=True)
class Words:
    """All that a figure has besides its chart. `legend` is keyed by the theme's names for colours."""

    title: str
    legend: Mapping[str, str]
    note: str
    origin: Origin


def sheet(theme: Theme, chart: Drawing, words: Words, width: int) -> Drawing:
    """The first line of the title is set large, and any others under it."""
    px, text, muted = theme.px, theme.colour("text"), theme.colour("muted")
    width, large = max(width, chart.size.width()), theme.font(bold=True)
    large.setPixelSize(px(17))
    title, _, subtitle = words.title.partition("\n")
    heading = stacked([paragraph(title, large, text, width), paragraph(subtitle, theme.font(), text, width)], px(4))
    note = paragraph(words.note, theme.font("small"), muted, width)
    body = stacked(
        [heading, chart, _legend(theme, words.legend, width), note, _caption(theme, words.origin, width)], px(_GAP)
    )
    margin = px(_MARGIN)
    size = QSize(width + 2 * margin, body.size.height() + 2 * margin)
    return placed([(QPoint(), _filled(size, theme.colour("surface"))), (QPoint(margin, margin), body)])


def _legend(theme: Theme, meanings: Mapping[str, str], width: int) -> Drawing:
    px, font = theme.px, theme.font("small")
    metrics = QFontMetrics(font)
    parts: list[tuple[QPoint, Drawing]] = []
    left = top = 0
    for colour, meaning in meanings.items():
        room = min(metrics.horizontalAdvance(meaning) + px(4), width - px(16))
        if left + px(16) + room > width:
            left, top = 0, placed(parts).size.height() + px(4)
        swatch = Drawing(QSize(px(12), px(8)), partial(_paint_swatch, theme, colour))
        parts.append((QPoint(left, top + (metrics.height() - px(8)) // 2), swatch))
        parts.append((QPoint(left + px(16), top), paragraph(meaning, font, theme.colour("muted"), room)))
        left += room + px(28)
    return placed(parts)


def _paint_swatch(theme: Theme, colour: str, painter: QPainter) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.colour(colour))
    painter.drawRoundedRect(QRectF(0, 0, theme.px(12), theme.px(8)), 2, 2)


def _caption(theme: Theme, origin: Origin, width: int) -> Drawing:
    px, font = theme.px, theme.font("small")
    lines = {heading: _one_line(text) for heading, text in origin.items() if text}
    if not lines:
        return NOTHING
    indent = max(map(QFontMetrics(font).horizontalAdvance, lines)) + px(_GAP)
    rows = (
        placed(
            [
                (QPoint(), paragraph(heading, font, theme.colour("muted"), indent)),
                (QPoint(indent, 0), paragraph(text, font, theme.colour("text"), width - indent)),
            ]
        )
        for heading, text in lines.items()
    )
    return stacked([_filled(QSize(width, 1), theme.colour("border")), stacked(rows, px(3))], px(10))


def _one_line(text: str) -> str:
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD]} […] {text[-_TAIL:]}"
    return text.replace("\n", "↵").replace("\t", "⇥")


def _filled(size: QSize, colour: QColor) -> Drawing:
    return Drawing(size, lambda painter: painter.fillRect(QRect(QPoint(), size), colour))
