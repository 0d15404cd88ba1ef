"""Paints what lies behind the text: code panels, quote bars, rules, controls, tints and the highlight.

Qt's own backgrounds are square, and a change of format breaks the shaping of Indic and Arabic words. Painted boxes
leave the text as it is, and cost nothing while out of sight.
"""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen

from tokenglass.ui.richtext.blocks import Gap, Kind, Mark
from tokenglass.ui.richtext.document import MessageDocument
from tokenglass.ui.richtext.figures import paint_figure
from tokenglass.ui.richtext.formats import is_mirrored
from tokenglass.ui.richtext.geometry import boxes, paragraph_at, paragraphs
from tokenglass.ui.richtext.sourcemap import SourceMap

Tint = tuple[int, int, QColor]


def control_box(message: MessageDocument, index: int) -> QRectF | None:
    """The clickable area of a block that is the reasoning toggle or a code block's header."""
    block, start, end, _ = message.placed[index]
    formats = message.formats
    if block.kind is Kind.TOGGLE:
        label = boxes(message.document, start, end)
        return QRectF(QPointF(0, label[0].top()), label[-1].bottomRight()) if label else None
    if block.kind is Kind.CODE_HEADER:
        bar = _header_bar(message, index)
        width = QFontMetricsF(formats.small_font).horizontalAdvance("Copied") + formats.steps(5) + 2 * formats.padding
        return QRectF(bar.right() - width, bar.top(), width, bar.height())
    return None


def _header_bar(message: MessageDocument, head: int) -> QRectF:
    block, start, _, _ = message.placed[head]
    label = paragraph_at(message.document, start)
    left, height = message.formats.indent(block), message.formats.header_height
    top = max(0, round((label.top + label.bottom - height) / 2))
    return QRectF(left, top, message.document.textWidth() - left, height)


def _one_for_each_place(source: SourceMap, tints: Sequence[Tint]) -> list[Tint]:
    """The tints in document positions. All the tokens of a formula share its place, which takes the strongest."""
    placed: list[Tint] = []
    for start, end, colour in tints:
        first, last = source.span(start, end)
        if placed and first < placed[-1][1]:
            low, high, other = placed.pop()
            if other.alpha() >= colour.alpha():
                placed.append((low, high, other))
                first = high
            elif low < first:
                placed.append((low, first, other))
            if first >= last:
                continue
        placed.append((first, last, colour))
    return placed


class Decorations:
    """One pass of painting over the range [start, end] of the document."""

    def __init__(self, painter: QPainter, message: MessageDocument, start: int, end: int) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._painter = painter
        self._message = message
        self._document = message.document
        self._formats = message.formats
        self._style = message.formats.style
        self._start, self._end = start, end

    def structure(self, *, unfolded: bool, hovered: int | None, copied: int | None) -> None:
        indices = self._message.indices(self._start, self._end)
        placed = self._message.placed
        for head in {placed[index].head for index in indices if placed[index].block.is_code}:
            self._code_panel(head)
            self._copy_control(head, hovered=head == hovered, copied=head == copied)
        for index in indices:
            block, start, _, _ = placed[index]
            if block.kind is Kind.RULE:
                line = paragraph_at(self._document, start)
                left, y = self._formats.indent(block), round((line.top + line.bottom) / 2)
                self._painter.fillRect(QRectF(left, y, self._document.textWidth() - left, 1), self._style.border)
            elif block.kind is Kind.TOGGLE:
                self._chevron(index, unfolded=unfolded, hovered=index == hovered)
            elif block.is_monospaced:
                self._wrap_marks(index)
            if any(container.quote for container in block.containers):
                self._quote_bars(index)
        for start, end, run in self._message.map.between(self._start, self._end):
            if Mark.CODE in run.marks:
                for box in boxes(self._document, start, end):
                    self._fill(box, self._style.code_background, widen=self._formats.em / 8)

    def figures(self, selection: range, selected: QColor) -> None:
        """Formulas go over the text, whose selection would hide them."""
        for position, _, run in self._message.map.between(self._start, self._end + 1):
            if run.figure and (origin := paragraph_at(self._document, position).object_origin(position)) is not None:
                block = self._message.placed[self._message.indices(position, position)[0]].block
                colour = selected if position in selection else self._formats.character(block, run).foreground().color()
                paint_figure(self._painter, run.figure, origin, colour)

    def tints(self, tints: Sequence[Tint]) -> None:
        """`tints` must be sorted and must not overlap."""
        source = self._message.map
        for paragraph in paragraphs(self._document, self._start, self._end + 1):
            low = source.source_index(max(paragraph.start, self._start))
            high = source.source_index(min(paragraph.end, self._end + 1))
            within = tints[bisect_right(tints, low, key=itemgetter(1)) : bisect_right(tints, high, key=itemgetter(0))]
            for first, last, colour in _one_for_each_place(source, within):
                if first <= paragraph.end and last >= paragraph.start:
                    for box in paragraph.boxes(first, last):
                        # A hairline between neighbours shows where one token ends, even when they share a colour.
                        self._fill(box, colour, widen=-0.5)

    def highlight(self, start: int, end: int) -> None:
        self._mark(start, end, self._style.highlight, self._style.link, max(2, self._formats.steps(0.5)))

    def hover(self, start: int, end: int) -> None:
        # Translucent, so that a tint shows through.
        wash = QColor(self._style.text)
        wash.setAlphaF(0.08)
        self._mark(start, end, wash, self._style.muted, 1)

    def _mark(self, start: int, end: int, fill: QColor, underline: QColor, thickness: int) -> None:
        if end < self._start or start > self._end + 1:
            return
        for box in boxes(self._document, max(start, self._start), min(end, self._end + 1)):
            filled = self._fill(box, fill)
            filled.setTop(filled.bottom() - thickness)
            self._painter.fillRect(filled, underline)

    def _fill(self, box: QRectF, colour: QColor, widen: float = 0) -> QRectF:
        radius = self._formats.em / 5
        area = QRectF(box.left() - widen, round(box.top()) + 1, box.width() + 2 * widen, box.height() - 2)
        self._painter.setPen(Qt.PenStyle.NoPen)
        self._painter.setBrush(colour)
        self._painter.drawRoundedRect(area, radius, radius)
        return area

    def _extent(self, index: int) -> tuple[int, int]:
        """The top and bottom of a block, with its panel or its cells' padding."""
        block, start, end, head = self._message.placed[index]
        if block.kind is Kind.CODE_HEADER:
            bar = _header_bar(self._message, index)
            return round(bar.top()), round(bar.bottom())
        top, bottom = paragraph_at(self._document, start).top, paragraph_at(self._document, end).bottom
        if block.is_row:
            bottom = max(cell.bottom for cell in paragraphs(self._document, start, end + 1)) + self._formats.steps(1)
        elif block.is_code and index == self._message.last_under(head):
            bottom += self._formats.steps(2.5)
        return round(top), round(bottom)

    def _code_panel(self, head: int) -> None:
        bar = _header_bar(self._message, head)
        last = self._message.last_under(head)
        panel = QRectF(bar)
        panel.setBottom(self._extent(last)[1])
        radius = self._formats.steps(2)
        self._painter.setPen(QPen(self._style.border, 1))
        self._painter.setBrush(self._style.code_background)
        self._painter.drawRoundedRect(panel.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius)
        if last != head:
            self._painter.fillRect(QRectF(bar.left() + 1, bar.bottom() - 1, bar.width() - 2, 1), self._style.border)

    def _copy_control(self, head: int, *, hovered: bool, copied: bool) -> None:
        area = _header_bar(self._message, head).adjusted(0, 0, -self._formats.padding, 0)
        label, font = "Copied" if copied else "Copy", self._formats.small_font
        self._stroke(active=hovered or copied)
        self._painter.setFont(font)
        self._painter.drawText(area, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, label)
        unit = self._formats.em / 14
        x = area.right() - QFontMetricsF(font).horizontalAdvance(label) - 16 * unit
        origin = QPointF(round(x) + 0.5, round(area.center().y() - 5.5 * unit) + 0.5)
        if copied:
            self._polyline(origin, (1, 6), (4, 9), (10, 2))
        else:
            self._painter.drawRoundedRect(QRectF(origin.x(), origin.y() + 3 * unit, 7 * unit, 7 * unit), unit, unit)
            self._polyline(origin, (3, 0), (9, 0), (10, 1), (10, 7))

    def _wrap_marks(self, index: int) -> None:
        """An arrow tells the rest of a wrapped line of code from a new line."""
        block, start, _, _ = self._message.placed[index]
        for point in paragraph_at(self._document, start).line_starts()[block.gap is not Gap.JOINED :]:
            self._stroke(active=False)
            origin = QPointF(round(point.x() - 1.7 * self._formats.column) + 0.5, round(point.y()) + 0.5)
            self._polyline(origin, (0, -9), (0, -4), (7, -4))
            self._polyline(origin, (5, -6), (7, -4), (5, -2))

    def _chevron(self, index: int, *, unfolded: bool, hovered: bool) -> None:
        if box := control_box(self._message, index):
            self._stroke(active=hovered)
            points = ((1, -2), (5, 2), (9, -2)) if unfolded else ((3, -4), (7, 0), (3, 4))
            self._polyline(QPointF(0, box.center().y()), *points)

    def _quote_bars(self, index: int) -> None:
        placed = self._message.placed
        block = placed[index].block
        above = placed[index - 1].block.containers if index else ()
        top, bottom = self._extent(index)
        width = max(2, self._formats.steps(0.75))
        for depth, container in enumerate(block.containers):
            if container.quote:
                x: float = self._formats.indent(block, depth) + self._formats.steps(1)
                if is_mirrored(block):
                    x = self._document.textWidth() - x - width
                start = self._extent(index - 1)[1] if container in above else top
                self._painter.fillRect(QRectF(x, start, width, bottom - start), self._style.border)

    def _stroke(self, *, active: bool) -> None:
        pen = QPen(self._style.text if active else self._style.muted, max(1, self._formats.em / 12))
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        self._painter.setPen(pen)
        self._painter.setBrush(Qt.BrushStyle.NoBrush)

    def _polyline(self, origin: QPointF, *points: tuple[int, int]) -> None:
        """Icons are drawn on a grid of fourteen units to the font's size."""
        self._painter.drawPolyline([origin + QPointF(x, y) * (self._formats.em / 14) for x, y in points])
