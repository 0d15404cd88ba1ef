"""The widget that shows a message's text, and what the mouse and the context menu do in it."""

import html
from functools import partial

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QContextMenuEvent, QDesktopServices, QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QMenu, QToolTip, QWidget

from tokenglass.ui.richtext.blocks import Kind, Run
from tokenglass.ui.richtext.copying import copied_code, copied_text
from tokenglass.ui.richtext.decorations import control_box
from tokenglass.ui.richtext.formats import TextStyle
from tokenglass.ui.richtext.geometry import character_at
from tokenglass.ui.richtext.writer import TextWriter

_COPIED_NOTICE_MS = 1500


class MessageText(TextWriter):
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
        self._pressed_at: QPointF | None = None
        self._pointed = -1
        self._over_link = False
        self._notice = QTimer(self, singleShot=True, interval=_COPIED_NOTICE_MS)
        self._notice.timeout.connect(self._end_notice)
        self.setAccessibleName("Message")
        self.viewport().setMouseTracking(True)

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
        if point is not None and (run := self._run_at(point)) and run.formula:
            menu.addAction("Copy formula", partial(QApplication.clipboard().setText, run.formula.source))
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

    def _run_at(self, point: QPointF) -> Run | None:
        position = character_at(self.document(), point)
        return None if position is None else self._message.map.run_at(position)

    def _link_at(self, point: QPointF) -> str:
        return run.link if (run := self._run_at(point)) else ""

    def _hover(self, control: int | None) -> None:
        if control != self._hovered:
            self._hovered = control
            self.viewport().update()

    def _copy_selection_or_all(self) -> None:
        if self.textCursor().hasSelection():
            self.copy()
        else:
            self._write(len(self._text))
            QApplication.clipboard().setText(copied_text(self._message, 0, self.document().characterCount()))

    def _copy_code(self, head: int) -> None:
        self._write(len(self._text))
        placed = self._message.placed
        # The text may have been replaced while the menu was open.
        if head < len(placed) and placed[head].block.kind is Kind.CODE_HEADER:
            QApplication.clipboard().setText(copied_code(self._message, head))
            self._copied = head
            self._notice.start()
            self.viewport().update()

    def _end_notice(self) -> None:
        self._copied = None
        self.viewport().update()
