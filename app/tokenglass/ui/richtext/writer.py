"""Takes a message's source text, and writes it on the canvas a slice at a time."""

import re
import time
from collections.abc import Sequence
from operator import itemgetter

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from tokenglass.ui.richtext.blocks import Block, Kind
from tokenglass.ui.richtext.canvas import BlockCanvas
from tokenglass.ui.richtext.formats import TextStyle
from tokenglass.ui.richtext.streams import PlainStream, ReplyStream
from tokenglass.ui.richtext.typed import TypedStream

# A long text is written a slice at a time, between the window's other work. Markdown costs far more than plain text.
_MARKDOWN_SLICE, _PLAIN_SLICE = 1500, 9000
_SLICES_AT_ONCE = 4
_REST_SECONDS = 0.002
_FENCE_LINE = re.compile(r"(?:```|~~~).*\n")
# Holds the first line's room, so that nothing jumps when the first token comes.
_EMPTY_LINE = Block(Kind.TEXT, ((),))


class TextWriter(BlockCanvas):
    """A canvas that shows a text as Markdown, as it was typed, or verbatim."""

    # When any message last finished a slice. They take turns, or else their slices would add up to one pause.
    _slice_ended = 0.0

    def __init__(self, style: TextStyle, parent: QWidget | None = None) -> None:
        super().__init__(style, parent)
        self._text = ""
        self._written = 0
        self._writing = QTimer(self, singleShot=True, interval=1)
        self._writing.timeout.connect(self._write_next)
        self._thinking, self._figures, self._ended = False, "", False
        self._stream: PlainStream | TypedStream | ReplyStream = PlainStream()

    def set_markdown(self, text: str, *, thinking: bool = False, figures: str = "", ended: bool = False) -> None:
        """Show a reply so far. With `thinking`, the template has opened <think> and the text starts inside it.

        `figures` go on the fold of the reasoning. A reply that has `ended` is no longer said to be thinking.
        """
        if not isinstance(self._stream, ReplyStream):
            self._stream, self._tints, self._written = ReplyStream(), [], 0
            self.viewport().update()
        self._thinking, self._figures, self._ended = thinking, figures, ended
        self._set_text(text)

    def set_plain(self, text: str, tints: Sequence[tuple[int, int, QColor]] = ()) -> None:
        """Show text verbatim. Each tint colours a source range [start, end); they should not overlap."""
        if not isinstance(self._stream, PlainStream):
            self._stream, self._written = PlainStream(), 0
        self._tints = sorted(tints, key=itemgetter(0))
        self._set_text(text)
        self.viewport().update()

    def set_typed(self, text: str) -> None:
        """Show a user's message: verbatim, with its code set as code."""
        if not isinstance(self._stream, TypedStream):
            self._stream, self._tints, self._written = TypedStream(), [], 0
            self.viewport().update()
        self._set_text(text)

    def set_style(self, style: TextStyle) -> None:
        if self._written > self._slice * _SLICES_AT_ONCE:
            self._write(self._slice)
        super().set_style(style)

    @property
    def complete(self) -> bool:
        """Whether the whole text is on show as it will stay, formulas included."""
        return self._written == len(self._text) and not self._message.awaiting_figures and not self._reflow.running

    def set_highlight(self, span: tuple[int, int] | None) -> None:
        """Mark a source range, unfolding the reasoning if it lies there."""
        if span == self._highlight:
            return  # Repeating it must not undo the reader's folding.
        self._highlight = span
        if span:
            self.reveal(span)
        self.viewport().update()

    def reveal(self, span: tuple[int, int]) -> None:
        """Make sure that a source range is written and not folded away."""
        if span[1] > self._written:
            self._write(span[1] + self._slice)
        if isinstance(self._stream, ReplyStream) and not self._unfolded:
            reasoning = self._stream.reasoning
            if span[0] < reasoning.stop and span[1] > reasoning.start:
                self._toggle_reasoning()

    @property
    def _slice(self) -> int:
        return _PLAIN_SLICE if isinstance(self._stream, PlainStream) else _MARKDOWN_SLICE

    def _set_text(self, text: str) -> None:
        kept = self._written if text.startswith(self._text[: self._written]) else 0
        catching_up, self._text = kept and self._written < len(self._text), text
        if catching_up:
            self._write(kept)
        elif len(text) - kept <= self._slice * _SLICES_AT_ONCE:
            self._write(len(text))
        else:
            # Loading a language's lexer takes a tenth of a second, which opening a chat cannot spare.
            fence = _FENCE_LINE.search(text, kept, kept + self._slice)
            self._write(fence.end() if fence else kept + self._slice)

    def _write_next(self) -> None:
        if time.perf_counter() - TextWriter._slice_ended < _REST_SECONDS:
            self._writing.start()
            return
        self._write(self._written + self._slice)
        TextWriter._slice_ended = time.perf_counter()

    def _write(self, end: int) -> None:
        """Show the text up to `end`, and come back for the rest."""
        text, stream = self._text[:end], self._stream
        self._written = len(text)
        if not isinstance(stream, ReplyStream):
            self._show_blocks(stream.blocks(text))
        else:
            blocks = stream.blocks(
                text, thinking=self._thinking, unfolded=self._unfolded, figures=self._figures, ended=self._ended
            )
            self._show_blocks(blocks or [_EMPTY_LINE])
        if self._written < len(self._text):
            self._writing.start()

    def _toggle_reasoning(self) -> None:
        if isinstance(self._stream, ReplyStream):
            self._unfolded, self._copied = not self._unfolded, None
            self.set_markdown(self._text, thinking=self._thinking, figures=self._figures, ended=self._ended)
            self.viewport().update()
