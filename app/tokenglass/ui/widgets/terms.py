"""Links from the window's words to the glossary.

A plain label needs nothing: inside a panel, it underlines the terms in its own text. A rich-text label takes its text
through `with_term_links`, and is given once to `follow_term_links`. Anything else can call `open_term`.
"""

import html
import math
import re
from collections.abc import Iterator
from typing import cast

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QTextLayout, QTextOption
from PySide6.QtWidgets import QLabel, QToolTip, QWidget

from tokenglass.ui.widgets.glossary import Term, mentions

SCHEME = "term:"
_UNDERLINES = "underlinesTerms"
_PROSE_LOOKS = ("", "small", "muted")
_MARKUP = re.compile(r"(<a\b.*?</a>|«[^»]*»|<[^>]*>|&\w+;)", re.DOTALL)


class TermRequests(QObject):
    """A child of the main window. It hears of each link that is followed there, or in its docks and dialogs."""

    opened = Signal(str)


def open_term(widget: QWidget, name: str) -> None:
    """Open the glossary of `widget`'s main window at a term, given by any of its spellings."""
    *_, window = widget, *_ancestors(widget)
    if requests := window.findChild(TermRequests, options=Qt.FindChildOption.FindDirectChildrenOnly):
        requests.opened.emit(name)


def underline_terms_in(widget: QWidget) -> None:
    """Every `TermLabel` inside it will link its terms."""
    widget.setProperty(_UNDERLINES, True)


def with_term_links(markup: str, *, everyday: bool = False, but: Term | None = None) -> str:
    """HTML in which each term's first mention is a link. The `everyday` terms, such as "token", only on request."""
    parts, linked = _MARKUP.split(markup), {but}
    for index in range(0, len(parts), 2):
        for start, end, term in reversed(mentions(text := parts[index])):
            if term not in linked and (everyday or not term.everyday):
                linked.add(term)
                link = f'<a href="{SCHEME}{html.escape(term.name)}">{text[start:end]}</a>'
                parts[index] = parts[index][:start] + link + parts[index][end:]
    return "".join(parts)


def follow_term_links(label: QLabel) -> None:
    """Make the links that `with_term_links` wrote work in this label, by mouse and by keyboard."""

    def follow(link: str) -> None:
        if link.startswith(SCHEME):
            open_term(label, link.removeprefix(SCHEME))

    flags = Qt.TextInteractionFlag.LinksAccessibleByMouse | Qt.TextInteractionFlag.LinksAccessibleByKeyboard
    label.setTextInteractionFlags(label.textInteractionFlags() | flags)
    label.linkActivated.connect(follow)


class TermLabel(QLabel):
    """A plain-text label that can link the glossary's terms. It paints their dotted lines itself, and needs no HTML."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)

    def shown_text(self) -> str:
        return self.text()

    def links(self) -> list[tuple[QRectF, Term]]:
        """Where each linked term is. One that runs over two lines has two rectangles."""
        selectable = self.textInteractionFlags() & Qt.TextInteractionFlag.TextSelectableByMouse
        if selectable or self.textFormat() != Qt.TextFormat.PlainText or self.property("look") not in _PROSE_LOOKS:
            return []
        if not any(ancestor.property(_UNDERLINES) for ancestor in _ancestors(self)):
            return []
        text = self.shown_text()
        found = [mention for mention in mentions(text) if not mention.term.everyday]
        if not found:
            return []
        layout, corner = self._laid_out(text)
        links = []
        for *span, term in found:
            start, end = (
                len(text[:index].encode("utf-16-le", "surrogatepass")) // 2 for index in span
            )  # As Qt counts.
            for line in map(layout.lineAt, range(layout.lineCount())):
                first, last = max(start, line.textStart()), min(end, line.textStart() + line.textLength())
                if first < last:
                    left, right = (cast("tuple[float, int]", line.cursorToX(index))[0] for index in (first, last))
                    right = min(right, line.naturalTextRect().right())
                    links.append((QRectF(left, line.y(), right - left, line.height()).translated(corner), term))
        return links

    def paintEvent(self, event: QPaintEvent) -> None:
        self.paint_text(event)
        if links := self.links():
            self.setMouseTracking(True)
            with QPainter(self) as painter:
                painter.setOpacity(0.6)
                painter.setPen(QPen(painter.pen().color(), 1, Qt.PenStyle.DotLine))
                for rect, _ in links:
                    level = min(rect.top() + self.fontMetrics().ascent() + 2, self.height() - 1)
                    painter.drawLine(QPointF(rect.left(), level), QPointF(rect.right() - 1, level))

    def paint_text(self, event: QPaintEvent) -> None:
        super().paintEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._term_at(event.position().toPoint()):
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        elif self.cursor().shape() == Qt.CursorShape.PointingHandCursor:
            self.unsetCursor()
        super().mouseMoveEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (term := self._term_at(event.position().toPoint())):
            open_term(self, term.name)
        else:
            super().mousePressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (term := self._term_at(event.pos())):
            tip = f"<p><b>{html.escape(term.name)}</b><br>{html.escape(term.paragraphs[0])}</p>"
            QToolTip.showText(event.globalPos(), tip, self)
            return True
        return super().event(event)

    def _term_at(self, point: QPoint) -> Term | None:
        return next((term for rect, term in self.links() if rect.contains(point)), None)

    def _laid_out(self, text: str) -> tuple[QTextLayout, QPointF]:
        """The lines as QPainter.drawText sets them, and their top left corner."""
        room, leading = self.contentsRect(), self.fontMetrics().leading()
        option = QTextOption(self.alignment() & Qt.AlignmentFlag.AlignHorizontal_Mask)
        option.setWrapMode(QTextOption.WrapMode.WordWrap if self.wordWrap() else QTextOption.WrapMode.ManualWrap)
        layout = QTextLayout(text.replace("\n", "\u2028"), self.font())
        layout.setTextOption(option)
        layout.beginLayout()
        height = -float(leading)
        while (line := layout.createLine()).isValid():
            line.setLineWidth(room.width())
            line.setPosition(QPointF(0, math.ceil(height + leading)))
            height = line.y() + line.ascent() + line.descent()
        layout.endLayout()
        above = (room.height() - height) / 2 if self.alignment() & Qt.AlignmentFlag.AlignVCenter else 0
        return layout, QPointF(room.left(), room.top() + round(above))


def _ancestors(widget: QWidget) -> Iterator[QWidget]:
    while parent := widget.parentWidget():
        yield (widget := parent)
