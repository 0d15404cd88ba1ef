"""Where the document's characters are on screen."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QTextBlock, QTextBlockFormat, QTextDocument, QTextLine

from tokenglass.ui.richtext.characters import has_right_to_left

_START = attrgetter("start")


class _Line(NamedTuple):
    """A line of a paragraph, with its range in the paragraph and its heights in the document."""

    layout: QTextLine
    start: int
    end: int
    top: float
    baseline: float
    bottom: float


class Paragraph:
    """A laid-out paragraph, measured once for any number of ranges."""

    def __init__(self, block: QTextBlock) -> None:
        self.start = block.position()
        self.end = self.start + block.length() - 1
        self._origin = block.document().documentLayout().blockBoundingRect(block).topLeft()
        self._layout = block.layout()
        paragraph = block.blockFormat()
        self._height = paragraph.lineHeight()
        self._grows = paragraph.lineHeightType() == QTextBlockFormat.LineHeightTypes.MinimumHeight.value
        self._mixed = has_right_to_left(block.text())
        self._mirrored = block.textDirection() == Qt.LayoutDirection.RightToLeft

    @property
    def top(self) -> float:
        return self._lines[0].top if self._lines else self._origin.y()

    @property
    def bottom(self) -> float:
        return self._lines[-1].bottom if self._lines else self._origin.y()

    def line_starts(self) -> list[QPointF]:
        """Where each line begins, on its baseline."""
        return [QPointF(self._origin.x() + line.layout.x(), line.baseline) for line in self._lines]

    def object_origin(self, position: int) -> QPointF | None:
        """The left end of an image, on the baseline."""
        if not self._lines:
            return None
        offset = position - self.start
        line = self._lines[self._line_number(offset)]
        return QPointF(self._origin.x() + min(_x(line, offset), _x(line, offset + 1)), line.baseline)

    def boxes(self, start: int, end: int) -> Iterator[QRectF]:
        """The boxes behind a range. An empty range, or the paragraph's closing break, gets a narrow one."""
        low, high = max(start, self.start) - self.start, min(end, self.end) - self.start
        if not self._lines:
            return
        for line in self._lines[self._line_number(low) :]:
            left, right = max(low, line.start), min(high, line.end)
            if left >= right:
                break
            # In mixed directions a range may fall into several pieces, and its ends say little about them.
            if self._mixed and (runs := line.layout.glyphRuns(left, right - left)):
                for run in runs:
                    yield self._box(line, run.boundingRect().left(), run.boundingRect().right())
            else:
                yield self._box(line, _x(line, left), _x(line, right))
        if start == end or end > self.end:
            line = self._lines[self._line_number(high)]
            x, width = _x(line, high), self._height / 4
            yield self._box(line, x, x - width if self._mirrored else x + width)

    def grapheme(self, position: int) -> tuple[int, int]:
        """The range of what a reader sees as one character."""
        if position >= self.end:
            return position, position + 1
        end = self._layout.nextCursorPosition(position - self.start)
        return self.start + self._layout.previousCursorPosition(end), self.start + end

    @cached_property
    def _lines(self) -> list[_Line]:
        return [self._measure(self._layout.lineAt(number)) for number in range(self._layout.lineCount())]

    def _measure(self, line: QTextLine) -> _Line:
        start, baseline = line.textStart(), self._origin.y() + line.y() + line.ascent() + max(line.leading(), 0)
        # Qt puts the baseline four fifths down a line of fixed height. Letters look centred a little lower.
        above, below = 0.73 * self._height, 0.27 * self._height
        if self._grows:
            above, below = max(above, line.ascent()), max(below, line.descent())
        return _Line(line, start, start + line.textLength(), baseline - above, baseline, baseline + below)

    def _line_number(self, offset: int) -> int:
        return max(0, bisect_right(self._lines, offset, key=_START) - 1)

    def _box(self, line: _Line, one: float, other: float) -> QRectF:
        return QRectF(self._origin.x() + min(one, other), line.top, abs(other - one), line.bottom - line.top)


def _x(line: _Line, position: int) -> float:
    x: float = line.layout.cursorToX(position)[0]  # type: ignore[index]
    return x


def paragraph_at(document: QTextDocument, position: int) -> Paragraph:
    return Paragraph(document.findBlock(position))


def paragraphs(document: QTextDocument, start: int, end: int) -> Iterator[Paragraph]:
    block = document.findBlock(start)
    while block.isValid() and block.position() < max(end, start + 1):
        yield Paragraph(block)
        block = block.next()


def boxes(document: QTextDocument, start: int, end: int) -> list[QRectF]:
    return [box for paragraph in paragraphs(document, start, end) for box in paragraph.boxes(start, end)]


def character_at(document: QTextDocument, point: QPointF) -> int | None:
    """The position of the character under a point. Qt finds only the nearest gap, which may be far away."""
    layout = document.documentLayout()
    for accuracy in (Qt.HitTestAccuracy.FuzzyHit, Qt.HitTestAccuracy.ExactHit):
        # Qt's idea of a line is shorter than ours, and the space between two goes to either.
        for shift in (0, -4, 4):
            gap = layout.hitTest(point + QPointF(0, shift), accuracy)
            if gap < 0:
                continue
            paragraph = paragraph_at(document, gap)
            for position in (gap, max(gap - 1, paragraph.start)):
                start, end = paragraph.grapheme(position)
                if any(box.contains(point) for box in paragraph.boxes(start, end)):
                    return start
    return None


def visible_range(document: QTextDocument, area: QRectF, margin: float) -> tuple[int, int]:
    """A range that covers at least what lies in the area, or within `margin` above or below it."""
    layout = document.documentLayout()
    corners = [
        layout.hitTest(QPointF(x, y), Qt.HitTestAccuracy.FuzzyHit)
        for y in (max(0, area.top() - margin), area.bottom() + margin)
        for x in (0, document.textWidth())
    ]
    return max(0, min(corners)), max(0, *corners)
