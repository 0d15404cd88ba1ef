"""Where the document's characters are on screen."""

from collections.abc import Iterator

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QTextBlock, QTextBlockFormat, QTextDocument, QTextLine

from tokenglass.ui.richtext.characters import has_right_to_left


class Paragraph:
    """A laid-out paragraph, measured once for any number of ranges."""

    def __init__(self, block: QTextBlock) -> None:
        self.start = block.position()
        self.end = self.start + block.length() - 1
        self.origin = block.document().documentLayout().blockBoundingRect(block).topLeft()
        self._layout = block.layout()
        paragraph = block.blockFormat()
        self._height = paragraph.lineHeight()
        self._grows = paragraph.lineHeightType() == QTextBlockFormat.LineHeightTypes.MinimumHeight.value
        self._mixed = has_right_to_left(block.text())
        self._mirrored = block.textDirection() == Qt.LayoutDirection.RightToLeft

    @property
    def top(self) -> float:
        return self._top(self._layout.lineAt(0)) if self._layout.lineCount() else self.origin.y()

    @property
    def bottom(self) -> float:
        count = self._layout.lineCount()
        return self._bottom(self._layout.lineAt(count - 1)) if count else self.top

    def line_starts(self) -> list[QPointF]:
        """Where each line begins, on its baseline."""
        lines = map(self._layout.lineAt, range(self._layout.lineCount()))
        return [QPointF(self.origin.x() + line.x(), self._baseline(line)) for line in lines]

    def object_origin(self, position: int) -> QPointF | None:
        """The left end of an image, on the baseline."""
        offset = position - self.start
        line = self._layout.lineForTextPosition(offset)
        if not line.isValid():
            return None
        return QPointF(self.origin.x() + min(_x(line, offset), _x(line, offset + 1)), self._baseline(line))

    def boxes(self, start: int, end: int) -> Iterator[QRectF]:
        """The boxes behind a range. An empty range, or the paragraph's closing break, gets a narrow one."""
        low, high = max(start, self.start) - self.start, min(end, self.end) - self.start
        first = self._layout.lineForTextPosition(low)
        if not first.isValid():
            return
        for number in range(first.lineNumber(), self._layout.lineCount()):
            line = self._layout.lineAt(number)
            line_start = line.textStart()
            left, right = max(low, line_start), min(high, line_start + line.textLength())
            if left >= right:
                break
            # In mixed directions a range may fall into several pieces, and its ends say little about them.
            if self._mixed and (runs := line.glyphRuns(left, right - left)):
                for run in runs:
                    yield self._box(line, run.boundingRect().left(), run.boundingRect().right())
            else:
                yield self._box(line, _x(line, left), _x(line, right))
        if start == end or end > self.end:
            line = self._layout.lineForTextPosition(high)
            x, width = _x(line, high), self._height / 4
            yield self._box(line, x, x - width if self._mirrored else x + width)

    def grapheme(self, position: int) -> tuple[int, int]:
        """The range of what a reader sees as one character."""
        if position >= self.end:
            return position, position + 1
        end = self._layout.nextCursorPosition(position - self.start)
        return self.start + self._layout.previousCursorPosition(end), self.start + end

    def _baseline(self, line: QTextLine) -> float:
        return self.origin.y() + line.y() + line.ascent() + max(line.leading(), 0)

    def _top(self, line: QTextLine) -> float:
        # Qt puts the baseline four fifths down a line of fixed height. Letters look centred a little lower.
        return self._baseline(line) - max(0.73 * self._height, self._grows * line.ascent())

    def _bottom(self, line: QTextLine) -> float:
        return self._baseline(line) + max(0.27 * self._height, self._grows * line.descent())

    def _box(self, line: QTextLine, one: float, other: float) -> QRectF:
        top = self._top(line)
        return QRectF(self.origin.x() + min(one, other), top, abs(other - one), self._bottom(line) - top)


def _x(line: QTextLine, position: int) -> float:
    x: float = line.cursorToX(position)[0]  # type: ignore[index]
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
