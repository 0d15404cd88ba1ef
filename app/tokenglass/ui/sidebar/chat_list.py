"""The list of chats in the sidebar: its selection, its keys and renaming in place."""

from collections.abc import Sequence
from datetime import date

from PySide6.QtCore import QEvent, QItemSelectionModel, QModelIndex, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from tokenglass.storage.archive import ChatSummary
from tokenglass.ui.sidebar.chat_rows import ChatPainter, ChatRows, grouped
from tokenglass.ui.sidebar.title_editor import TitleEditor
from tokenglass.ui.widgets.controls import ToolButton, styled
from tokenglass.ui.widgets.theme import Theme

_OPEN_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
_DELETE_KEYS = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)  # A Mac's delete key is Backspace.
_OWN_KEYS = (*_OPEN_KEYS, *_DELETE_KEYS, Qt.Key.Key_F2)
_PICKING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
_Selecting = QItemSelectionModel.SelectionFlag


class ChatList(QTableView):
    """A table of one column, because a list view asks every row for its size whenever one of them changes.

    Signals name chats by their IDs. One selected row is just the cursor: a selection is two or more.
    """

    open_requested = Signal(str)
    rename_requested = Signal(str, str)
    delete_requested = Signal(list)
    menu_requested = Signal(str, QPoint)
    selection_changed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.rows = ChatRows(self)
        self._painter = ChatPainter(theme, self.rows, self)
        self._pointer: QPoint | None = None
        self._headings: list[int] = []
        self._picking = False
        self.editor = TitleEditor(self)
        self.editor.renamed.connect(self.rename_requested)
        self.delete_button = ToolButton(theme, "Delete chat", self._delete_hovered, icon="trash")
        self.delete_button.setParent(self.viewport())
        self.delete_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.delete_button.hide()

        styled(self, "bare")
        self.setAccessibleName("Chats")
        self.setModel(self.rows)
        self.setItemDelegate(self._painter)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setMouseTracking(True)
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.clicked.connect(self._open)
        self.selectionModel().selectionChanged.connect(self._selection_changed)
        self.verticalScrollBar().valueChanged.connect(self._place_overlays)
        theme.changed.connect(self._size_rows)
        self._size_rows()

    def show_chats(self, chats: Sequence[ChatSummary], query: str) -> None:
        """The chats in view stay where they are, unless the list is at its top or the query is new."""
        same_query, self._painter.query = query == self._painter.query, query
        cursor_row = self.currentIndex().row()
        cursor = self.rows.chat_at(cursor_row)
        selected = self.selected()
        anchors = self._in_view() if same_query and self.verticalScrollBar().value() else []
        if self.rows.replace(grouped(chats, date.today())) or not same_query:
            self._headings = [number for number, row in enumerate(self.rows.rows) if isinstance(row, str)]
            self._size_rows()
            wanted = cursor.id if cursor else self._painter.open
            if cursor or wanted in self.rows.numbers:
                self._put_cursor(self.rows.numbers.get(wanted or "", cursor_row if same_query else 0))
            if selected:
                self.selectionModel().select(self.rows.selection(selected), _Selecting.ClearAndSelect)
            # The median, because a chat that has just been used jumps to the top and the view must not follow it.
            numbers = self.rows.numbers
            tops = sorted(self.verticalHeader().sectionPosition(numbers[id]) - y for id, y in anchors if id in numbers)
            self.verticalScrollBar().setValue(tops[len(tops) // 2] if tops else 0)
        self._selection_changed()
        self._place_overlays()

    def chat(self, id: str | None) -> ChatSummary | None:
        return self.rows.chat_at(self.rows.numbers.get(id or "", -1))

    def selected(self) -> list[ChatSummary]:
        chats = self.rows.chats_in(self.selectionModel().selection())
        return chats if len(chats) > 1 else []

    def selected_with(self, chat: ChatSummary) -> list[ChatSummary]:
        """What a command on this chat applies to."""
        selected = self.selected()
        return selected if chat in selected else [chat]

    def set_replying(self, id: str | None) -> None:
        self.rows.replying = id
        self.viewport().update()

    def set_open(self, id: str | None) -> None:
        if id != self._painter.open and id in self.rows.numbers:
            self._move_to(self.rows.numbers[id])
        self._painter.open = id
        self.viewport().update()

    def focus_first(self) -> None:
        if self.rows.rows:
            self._move_to(1)
            self.scrollToTop()
            self.setFocus()

    def start_renaming(self, id: str) -> None:
        self.editor.finish()
        if chat := self.chat(id):
            self._move_to(self.rows.numbers[id])
            self.scrollTo(self.currentIndex())
            self.editor.begin(chat)
            self._place_overlays()

    def _in_view(self) -> list[tuple[str, int]]:
        first, last = max(self.rowAt(0), 0), self.rowAt(self.viewport().height() - 1)
        numbers = range(first, last + 1 if last >= 0 else len(self.rows.rows))
        return [(chat.id, self.rowViewportPosition(n)) for n in numbers if (chat := self.rows.chat_at(n))]

    def _move_to(self, number: int) -> None:
        """Qt's own way would extend the selection if Shift or Ctrl is down, as it is for a shortcut."""
        self.selectionModel().setCurrentIndex(self.rows.index(number), _Selecting.ClearAndSelect)

    def _selection_changed(self) -> None:
        self._painter.selecting = bool(self.selected())
        self.viewport().update()
        self.selection_changed.emit()

    def _put_cursor(self, number: int) -> None:
        """On that row or the nearest chat, without scrolling to it."""
        number = min(number, len(self.rows.rows) - 1)
        self.setAutoScroll(False)
        self._move_to(number if self.rows.chat_at(number) else number + 1)
        self.setAutoScroll(True)

    def _size_rows(self) -> None:
        px = self._theme.px
        self.verticalHeader().setDefaultSectionSize(px(47 if self._painter.query else 30))
        for number in self._headings:
            self.setRowHeight(number, px(34 if number else 26))
        self.updateGeometries()
        self.verticalScrollBar().setSingleStep(px(20))
        self._place_overlays()

    def _title_rect(self, number: int) -> QRect:
        return self._painter.title_rect(self.visualRect(self.rows.index(number)))

    def _place_overlays(self) -> None:
        if self.editor.chat and self.editor.chat.id not in self.rows.numbers:
            self.editor.cancel()
        if editing := self.editor.chat:
            self.editor.setGeometry(self._title_rect(self.rows.numbers[editing.id]))
        hovered = self.rowAt(self._pointer.y()) if self._pointer is not None and not editing else -1
        if hovered != self._painter.hovered:
            self._painter.hovered = hovered
            self.viewport().update()
        if chat := self.rows.chat_at(hovered):
            rect, inset = self._title_rect(hovered), self._theme.px(2)
            self.delete_button.setGeometry(rect.adjusted(rect.width() - rect.height() + inset, inset, -inset, -inset))
        self.delete_button.setVisible(chat is not None and not self._painter.selecting)

    def _open(self, index: QModelIndex) -> None:
        if not (self._picking or self.selected()) and (chat := self.rows.chat_at(index.row())):
            self.open_requested.emit(chat.id)

    def _delete_hovered(self) -> None:
        if chat := self.rows.chat_at(self._painter.hovered):
            # The next chat slides under the pointer, and the second half of a double click must not delete it too.
            self._pointer = None
            self._place_overlays()
            self.delete_requested.emit([chat.id])

    def event(self, event: QEvent) -> bool:
        # The window has shortcuts on these keys for the open chat. Here they act on the chat under the cursor.
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and (event.key() in _OWN_KEYS or (event.key() == Qt.Key.Key_Escape and self.selected()))
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        chat, key = self.rows.chat_at(self.currentIndex().row()), event.key()
        if event.modifiers() & _PICKING and key not in _DELETE_KEYS:
            super().keyPressEvent(event)
        elif key == Qt.Key.Key_Escape and self.selected():
            self._move_to(self.currentIndex().row())
        elif chat and key in _OPEN_KEYS:
            self.open_requested.emit(chat.id)
        elif chat and key == Qt.Key.Key_F2:
            self.start_renaming(chat.id)
        elif chat and key in _DELETE_KEYS:
            if not event.isAutoRepeat():
                self.delete_requested.emit([one.id for one in self.selected() or [chat]])
        elif key == Qt.Key.Key_Home or (key == Qt.Key.Key_Up and self.currentIndex().row() <= 1):
            self.focus_first()
        elif key == Qt.Key.Key_End:
            self._move_to(len(self.rows.rows) - 1)
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._pointer = None
            self._place_overlays()
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._picking = bool(event.modifiers() & _PICKING)
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._pointer = event.position().toPoint()
        self._place_overlays()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_overlays()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        index = self.currentIndex() if by_key else self.indexAt(event.pos())
        if chat := self.rows.chat_at(index.row()):
            at = self.viewport().mapToGlobal(self.visualRect(index).center()) if by_key else event.globalPos()
            self.menu_requested.emit(chat.id, at)
