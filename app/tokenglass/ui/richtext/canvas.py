"""Shows a list of blocks with its tints and highlight, and keeps the selection while they change."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter

from PySide6.QtCore import QEvent, QMimeData, QRect, QRectF, QTimer
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QWidget

from tokenglass.ui.richtext.blocks import Block
from tokenglass.ui.richtext.copying import copied_text
from tokenglass.ui.richtext.decorations import Decorations, Tint
from tokenglass.ui.richtext.document import MessageDocument
from tokenglass.ui.richtext.fitted import FittedText
from tokenglass.ui.richtext.formats import Formats, TextStyle
from tokenglass.ui.richtext.geometry import boxes, visible_range

# How often pictures of formulas are looked for, how many blocks ask for theirs, and for how long they are put in place.
_FIGURES_MS, _FIGURES_BLOCKS, _FIGURES_SECONDS = 25, 24, 0.015


class BlockCanvas(FittedText):
    """The painted part of a message's text."""

    # Qt reports a change of font while the base class is still being set up.
    _ready = False

    def __init__(self, style: TextStyle, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        # Takes the style sheet's font now, rather than writing the document a second time when first shown.
        self.ensurePolished()
        self._message = MessageDocument(self.document(), Formats(style, self.font()))
        self._tints: list[Tint] = []
        self._overlay: list[Tint] = []
        self._hover_span: tuple[int, int] | None = None
        self._highlight: tuple[int, int] | None = None
        self._unfolded = False
        self._hovered: int | None = None
        self._copied: int | None = None
        self._figures_due = QTimer(self, singleShot=True, interval=_FIGURES_MS)
        self._figures_due.timeout.connect(self._update_figures)
        self._ready = True
        self._set_tab_width()

    def set_style(self, style: TextStyle) -> None:
        self._message.formats = Formats(style, self.font())
        self._set_tab_width()
        self._rewrite([placed.block for placed in self._message.placed], 0)

    def set_overlay(self, tints: Sequence[Tint]) -> None:
        """Tint source ranges that do not overlap. They outlast changes of text, and hide a plain text's own tints."""
        self._overlay = sorted(tints, key=itemgetter(0))
        self.viewport().update()

    def selected_span(self) -> tuple[int, int] | None:
        """The source range of the selected text."""
        cursor = self.textCursor()
        return self._message.map.source_span(cursor.selectionStart(), cursor.selectionEnd())

    def span_rect(self, span: tuple[int, int]) -> QRect | None:
        """The box around a source range, in this widget's coordinates."""
        self._fit()
        whole, (start, end) = QRectF(), self._message.map.span(*span)
        self._reflow.reveal(end)
        for box in boxes(self.document(), start, end):
            whole = whole.united(box)
        return None if whole.isNull() else whole.toAlignedRect()

    def highlight_rect(self) -> QRect | None:
        return None if self._highlight is None else self.span_rect(self._highlight)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange and self._ready and self.font() != self._message.formats.font:
            self.set_style(self._message.formats.style)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._message.width != self.width():
            self._message.width = self.width()
            self._message.look_for_figures()
            self._await_figures()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._reflow.running:
            if self._stale:
                with QPainter(self.viewport()) as painter:
                    painter.drawPixmap(*self._stale)
            return
        start, end = visible_range(self.document(), QRectF(event.rect()), self._message.formats.header_height)
        with QPainter(self.viewport()) as painter:
            decorations = Decorations(painter, self._message, start, end)
            decorations.structure(unfolded=self._unfolded, hovered=self._hovered, copied=self._copied)
            if tints := self._overlay or self._tints:
                decorations.tints(tints)
            if self._hover_span:
                decorations.hover(*self._message.map.span(*self._hover_span))
            if self._highlight:
                decorations.highlight(*self._message.map.span(*self._highlight))
        super().paintEvent(event)
        cursor = self.textCursor()
        with QPainter(self.viewport()) as painter:
            selection = range(cursor.selectionStart(), cursor.selectionEnd())
            Decorations(painter, self._message, start, end).figures(selection, self.palette().highlightedText().color())

    def createMimeDataFromSelection(self) -> QMimeData:
        """Plain text only: rich text would carry this theme's colours into other programs."""
        cursor = self.textCursor()
        data = QMimeData()
        data.setText(copied_text(self._message, cursor.selectionStart(), cursor.selectionEnd()))
        return data

    def _show_blocks(self, blocks: Sequence[Block]) -> None:
        first = self._message.first_difference(blocks)
        if first is not None:
            self._rewrite(blocks, first)
        else:
            self._fit()

    def _rewrite(self, blocks: Sequence[Block], first: int) -> None:
        message = self._message
        untouched = message.placed[first - 1].end if first else 0
        with self._selection_kept(untouched):
            self._reflow.edited(untouched)
            message.rewrite(blocks, first)
            self._content_changed(message.formats.space_below(blocks[-1]) if blocks else 0)
        self._await_figures()
        self.viewport().update()

    def _await_figures(self) -> None:
        if self._message.awaiting_figures and not self._figures_due.isActive():
            self._figures_due.start()

    def _update_figures(self) -> None:
        message, began = self._message, time.perf_counter()
        for index in [] if self._reflow.running else message.awaiting_figures[:_FIGURES_BLOCKS]:
            if shown := message.with_new_figures(index):
                with self._selection_kept(message.placed[index].start):
                    message.replace(index, shown)
                    self._content_changed(self._space_below)
                self.viewport().update()
            if time.perf_counter() - began > _FIGURES_SECONDS:
                break
        self._await_figures()

    @contextmanager
    def _selection_kept(self, untouched: int) -> Iterator[None]:
        """Closing a pair of asterisks moves the text after them, so a selection is kept by its place in the source."""
        message, cursor = self._message, self.textCursor()
        selected = cursor.hasSelection()
        start, end, forwards = cursor.selectionStart(), cursor.selectionEnd(), cursor.anchor() <= cursor.position()
        source = message.map.source_index(start), message.map.source_index(end)
        yield
        if end >= untouched:
            # Even without a selection the cursor must stay: it is the anchor of a drag that has just begun.
            new_start, new_end = message.map.span(source[0], source[1] if selected else source[0] + 1)
            start = start if start < untouched else new_start
            end = max(start, new_end) if selected else start
            cursor.setPosition(start if forwards else end)
            cursor.setPosition(end if forwards else start, QTextCursor.MoveMode.KeepAnchor)
            self.setTextCursor(cursor)

    def _set_tab_width(self) -> None:
        self.setTabStopDistance(4 * self._message.formats.column)
