"""The widget that shows a message's text, and what the mouse and the context menu do in it."""

import html
from collections.abc import Sequence
from functools import partial
from operator import itemgetter

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QDesktopServices, QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QMenu, QToolTip, QWidget

from tokenglass.ui.richtext.blocks import Block, Kind
from tokenglass.ui.richtext.canvas import BlockCanvas
from tokenglass.ui.richtext.decorations import control_box
from tokenglass.ui.richtext.formats import TextStyle
from tokenglass.ui.richtext.geometry import character_at
from tokenglass.ui.richtext.streams import PlainStream, ReplyStream

_COPIED_NOTICE_MS = 1500
# A long text is written a slice at a time, between the window's other work. Markdown costs far more than plain text.
_MARKDOWN_SLICE, _PLAIN_SLICE = 3000, 12_000
_SLICES_AT_ONCE = 3
# Holds the first line's room, so that nothing jumps when the first token comes.
_EMPTY_LINE = Block(Kind.TEXT, ((),))


class MessageText(BlockCanvas):
    """The text of one message. Source positions, here and in the signals, are Python indices into the text last set."""

    clicked = Signal(int)
    # The source index under the mouse whenever it changes, or -1 for none.
    pointed = Signal(int)
    # The source range that a drag or a double click has selected.
    dragged = Signal(int, int)
    # The context menu, for an owner to add actions to, and the source index under the mouse or -1.
    menu_opening = Signal(QMenu, int)

    def __init__(self, style: TextStyle, parent: QWidget | None = None) -> None:
        super().__init__(style, parent)
        self._text = ""
        self._written = 0
        self._writing = QTimer(self, singleShot=True, interval=1)
        self._writing.timeout.connect(lambda: self._write(self._written + self._slice))
        self._thinking, self._figures, self._ended = False, "", False
        self._stream: PlainStream | ReplyStream = PlainStream()
        self._pressed_at: QPointF | None = None
        self._pointed = -1
        self._over_link = False
        self._notice = QTimer(self, singleShot=True, interval=_COPIED_NOTICE_MS)
        self._notice.timeout.connect(self._end_notice)
        self.setAccessibleName("Message")
        self.viewport().setMouseTracking(True)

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

    def set_style(self, style: TextStyle) -> None:
        if self._written > self._slice * _SLICES_AT_ONCE:
            self._write(self._slice)
        super().set_style(style)

    @property
    def complete(self) -> bool:
        """Whether the whole text is on show."""
        return self._written == len(self._text)

    def set_highlight(self, span: tuple[int, int] | None) -> None:
        """Mark a source range, unfolding the reasoning if it lies there."""
        if span == self._highlight:
            return  # Repeating it must not undo the reader's folding.
        self._highlight = span
        if span and span[1] > self._written:
            self._write(span[1] + self._slice)
        if span and isinstance(self._stream, ReplyStream) and not self._unfolded:
            reasoning = self._stream.reasoning
            if span[0] < reasoning.stop and span[1] > reasoning.start:
                self._toggle_reasoning()
        self.viewport().update()

    def set_hover(self, span: tuple[int, int] | None) -> None:
        """Mark a source range quietly, to show that it can be clicked."""
        if span != self._hover_span:
            self._hover_span = span
            self._choose_cursor()
            self.viewport().update()

    def context_menu(self, point: QPointF | None = None) -> QMenu:
        """The menu for a point, or for the keyboard, which gets every code block to choose from."""
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy", self._copy_selection_or_all)
        if point is not None and (link := self._link_at(point)):
            menu.addAction("Copy link address", partial(QApplication.clipboard().setText, link))
        placed = self._message.placed
        heads = [index for index, each in enumerate(placed) if each.block.kind is Kind.CODE_HEADER]
        if point is not None:
            under = {placed[index].head for index in self._blocks_near(point)}
            heads = [head for head in heads if head in under] or heads
        for number, head in enumerate(heads, 1):
            label = "Copy code" if len(heads) == 1 else f"Copy code {number} ({placed[head].block.text})"
            menu.addAction(label, partial(self._copy_code, head))
        menu.addAction("Select all", self.selectAll)
        if placed and placed[0].block.kind is Kind.TOGGLE:
            menu.addSeparator()
            menu.addAction("Hide reasoning" if self._unfolded else "Show reasoning", self._toggle_reasoning)
        self.menu_opening.emit(menu, -1 if point is None else self._index_at(point))
        return menu

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        self.context_menu(QPointF(event.pos()) if by_mouse else None).popup(event.globalPos())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        self._pressed_at = event.position() if plain else None
        super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._control_at(event.position()) is not None:
            self.mousePressEvent(event)
        else:
            self._pressed_at = None
            super().mouseDoubleClickEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        if self._pressed_at is not None:
            if (point - self._pressed_at).manhattanLength() < QApplication.startDragDistance() / 2:
                return  # A hand that trembles still means a click.
            self._pressed_at = None
        super().mouseMoveEvent(event)
        if not event.buttons():
            self._hover(self._control_at(point))
            self._over_link = bool(self._link_at(point))
            self._choose_cursor()
        # A drag points at nothing: it selects.
        self._point(-1 if event.buttons() else self._index_at(point))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        point, self._pressed_at = self._pressed_at, None
        super().mouseReleaseEvent(event)
        if self.textCursor().hasSelection():
            if event.button() == Qt.MouseButton.LeftButton and (span := self.selected_span()):
                self.dragged.emit(*span)
        elif point is not None and (point - event.position()).manhattanLength() < QApplication.startDragDistance():
            self._click(point)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            if link := self._link_at(QPointF(event.pos())):
                # Tooltips guess whether they hold markup, so the only way to get plain text is to escape it.
                QToolTip.showText(event.globalPos(), f"<nobr>{html.escape(link)}</nobr>", self)
                return True
            QToolTip.hideText()
        elif event.type() == QEvent.Type.Leave:
            self._hover(None)
            self._point(-1)
        return super().viewportEvent(event)

    @property
    def _slice(self) -> int:
        return _PLAIN_SLICE if isinstance(self._stream, PlainStream) else _MARKDOWN_SLICE

    def _set_text(self, text: str) -> None:
        kept = self._written if text.startswith(self._text[: self._written]) else 0
        catching_up, self._text = kept and not self.complete, text
        self._write(kept if catching_up else kept + self._slice * _SLICES_AT_ONCE)

    def _write(self, end: int) -> None:
        """Show the text up to `end`, and come back for the rest."""
        text, stream = self._text[:end], self._stream
        self._written = len(text)
        if isinstance(stream, PlainStream):
            self._show_blocks(stream.blocks(text))
        else:
            blocks = stream.blocks(
                text, thinking=self._thinking, unfolded=self._unfolded, figures=self._figures, ended=self._ended
            )
            self._show_blocks(blocks or [_EMPTY_LINE])
        if not self.complete:
            self._writing.start()

    def _click(self, point: QPointF) -> None:
        if (control := self._control_at(point)) is not None:
            if self._message.placed[control].block.kind is Kind.TOGGLE:
                self._toggle_reasoning()
            else:
                self._copy_code(control)
            return
        if link := self._link_at(point):
            QDesktopServices.openUrl(QUrl(link))
        if (index := self._index_at(point)) >= 0:
            self.clicked.emit(index)

    def _index_at(self, point: QPointF) -> int:
        position = character_at(self.document(), point)
        if position is None:
            return -1
        run = self._message.map.run_at(position)
        index = self._message.map.source_index(position)
        # Labels have no source, and the end of a line counts only where the source has a break.
        in_source = run.end > run.start if run else self._text.startswith(("\n", "\r"), index)
        return index if in_source else -1

    def _point(self, index: int) -> None:
        if index != self._pointed:
            self._pointed = index
            self.pointed.emit(index)

    def _choose_cursor(self) -> None:
        clickable = self._hovered is not None or self._over_link or self._hover_span is not None
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if clickable else Qt.CursorShape.IBeamCursor)

    def _blocks_near(self, point: QPointF) -> range:
        position = self.cursorForPosition(point.toPoint()).position()
        return self._message.indices(position, position)

    def _control_at(self, point: QPointF) -> int | None:
        near = self._blocks_near(point)
        # A header's bar is taller than its label, so the nearest text may be a neighbour's.
        for index in range(max(0, near.start - 1), min(near.stop + 1, len(self._message.placed))):
            if (box := control_box(self._message, index)) and box.contains(point):
                return index
        return None

    def _link_at(self, point: QPointF) -> str:
        position = character_at(self.document(), point)
        run = None if position is None else self._message.map.run_at(position)
        return run.link if run else ""

    def _hover(self, control: int | None) -> None:
        if control != self._hovered:
            self._hovered = control
            self.viewport().update()

    def _toggle_reasoning(self) -> None:
        if isinstance(self._stream, ReplyStream):
            self._unfolded, self._copied = not self._unfolded, None
            self.set_markdown(self._text, thinking=self._thinking, figures=self._figures, ended=self._ended)
            self.viewport().update()

    def _copy_selection_or_all(self) -> None:
        if self.textCursor().hasSelection():
            self.copy()
        else:
            self._write(len(self._text))
            QApplication.clipboard().setText(self._message.text(0, self.document().characterCount()))

    def _copy_code(self, head: int) -> None:
        self._write(len(self._text))
        placed = self._message.placed
        # The text may have been replaced while the menu was open.
        if head < len(placed) and placed[head].block.kind is Kind.CODE_HEADER:
            QApplication.clipboard().setText(self._message.code(head))
            self._copied = head
            self._notice.start()
            self.viewport().update()

    def _end_notice(self) -> None:
        self._copied = None
        self.viewport().update()
