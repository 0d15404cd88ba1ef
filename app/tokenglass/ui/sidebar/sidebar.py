"""The sidebar: start a chat, or find, open and tidy the old ones."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTime, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QSizePolicy, QWidget
from shiboken6 import isValid

from tokenglass.storage.archive import ChatSummary
from tokenglass.ui.sidebar.bars import SelectionBar, TransferBar
from tokenglass.ui.sidebar.chat_list import ChatList
from tokenglass.ui.sidebar.commands import ChatCommands
from tokenglass.ui.state.chat_store import ChatStore
from tokenglass.ui.widgets.controls import STRETCH, ElidedLabel, ToolButton, button, column, frame, label, row, styled
from tokenglass.ui.widgets.theme import Theme

_GATHER_MS = 80  # Keystrokes and saves that come this close together share one search.
_NOTICE_MS = 15_000
_DAY_MS = 86_400_000


class Sidebar(QWidget):
    """The list of chats, with its search and its New chat button.

    It asks the store to rename, delete or restore a chat, and then emits the signal with that chat's ID. `found`
    follows `opened` when the chat was a search's result, and carries the query too. `export_requested` has IDs.
    """

    new_requested = Signal(bool)
    opened = Signal(str)
    found = Signal(str, str)
    export_requested = Signal(list)
    renamed = Signal(str, str)
    deleted = Signal(str)
    restored = Signal(str)

    def __init__(self, theme: Theme, store: ChatStore) -> None:
        super().__init__()
        self._theme, self._store = theme, store
        self._current: str | None = None
        self._rename_when_listed: str | None = None
        self._query = ""
        self._deleted_while_open: set[str] = set()
        self._searches = 0
        self._stale = False
        self._gather = QTimer(self, singleShot=True, interval=_GATHER_MS)
        self._midnight = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._notice_timer = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._build()

        self.list.open_requested.connect(self._open)
        self.list.rename_requested.connect(self._rename)
        self.commands.deleted.connect(self._deleted)
        self.commands.restored.connect(self._restored)
        self.commands.duplicated.connect(self.opened)
        self.commands.export_requested.connect(self.export_requested)
        self.search.textChanged.connect(self._refresh_soon)
        self.search.textChanged.connect(self._offer_clearing)
        self._gather.timeout.connect(self._refresh)
        self._midnight.timeout.connect(self._refresh_soon)
        self._notice_timer.timeout.connect(self.notice.hide)
        store.changed.connect(self._refresh_soon)
        theme.changed.connect(self._restyle)
        self._restyle()
        self._refresh()

    def _build(self) -> None:
        styled(self, "window")
        self.setAccessibleName("Sidebar")
        self.new_button = button("New chat", lambda: self.new_requested.emit(False))
        self.more_button = ToolButton(self._theme, "Other kinds of chat", icon="down")
        self.more_button.setPopupMode(ToolButton.ToolButtonPopupMode.InstantPopup)
        self.more_button.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        menu = QMenu(self.more_button)
        menu.addAction("New raw completion", lambda: self.new_requested.emit(True))
        self.more_button.setMenu(menu)
        self.search = QLineEdit(placeholderText="Search chats")
        self.search.setAccessibleName("Search chats")
        self.search.installEventFilter(self)
        # The field's own icons neither follow the theme nor grow with the zoom.
        self._magnifier = label()
        self._magnifier.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.clear_button = ToolButton(self._theme, "Clear the search", self.search.clear, icon="close")
        self.clear_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.clear_button.setCursor(Qt.CursorShape.ArrowCursor)
        self._search_icons = row(self._magnifier, STRETCH, self.clear_button)
        self.search.setLayout(self._search_icons)
        self.clear_button.hide()
        self.list = ChatList(self._theme)
        self.commands = ChatCommands(self._store, self.list)
        self.selection_bar = SelectionBar(self._theme, self.list, self.commands)
        self.transfer_bar = TransferBar(self._theme, self._store.transfers)

        self.empty_title, self._empty_advice = label(look="heading", wrap=True), label(look="small", wrap=True)
        for text in (self.empty_title, self._empty_advice):
            text.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.empty = frame(column(self.empty_title, self._empty_advice, STRETCH, spacing=4))
        self.notice_text = ElidedLabel(look="small")
        self.undo_button = button("Undo", self.undo_delete, "pill")
        self.undo_button.setAccessibleName("Undo delete")
        notice = row(self.notice_text, self.undo_button, spacing=4)
        notice.setStretch(0, 1)
        self.notice = frame(notice, "notice")

        top = row(self.new_button, self.more_button, spacing=4)
        self._layout = column(
            top, self.search, self.list, self.empty, self.selection_bar, self.transfer_bar, self.notice
        )
        self._layout.setStretchFactor(self.list, 1)
        self._layout.setStretchFactor(self.empty, 1)
        self.setLayout(self._layout)
        self.empty.hide()
        self.notice.hide()

    def _restyle(self) -> None:
        px = self._theme.px
        self._layout.setContentsMargins(px(8), px(12), px(8), px(8))
        self._layout.setSpacing(px(8))
        self.new_button.setIcon(self._theme.icon("plus"))
        self.new_button.setIconSize(QSize(px(16), px(16)))
        self.more_button.setFixedWidth(px(28))
        self._magnifier.setPixmap(self._theme.icon("search").pixmap(px(16)))
        self._search_icons.setContentsMargins(px(8), 0, px(3), 0)
        self.clear_button.setFixedSize(px(22), px(22))
        self.search.setTextMargins(px(18), 0, px(18), 0)
        self.empty.setContentsMargins(px(8), px(32), px(8), 0)
        self.notice.setContentsMargins(px(8), px(6), px(6), px(6))
        self.setMinimumWidth(px(170))
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        return QSize(self._theme.px(210), self._theme.px(400))

    def add_footer(self, footer: QWidget) -> None:
        self._layout.addWidget(footer)

    def set_current(self, id: str | None) -> None:
        """Mark the chat that the window shows. It emits nothing."""
        self._current = id
        self.list.set_open(id)

    def set_replying(self, id: str | None) -> None:
        """Mark the chat whose reply is running."""
        self.list.set_replying(id)

    def focus_search(self) -> None:
        self.search.setFocus(Qt.FocusReason.ShortcutFocusReason)
        self.search.selectAll()

    def rename_current(self) -> None:
        if self._current and self.list.chat(self._current):
            self.list.start_renaming(self._current)
        elif self._current:  # A search hides it, or the list has not caught up.
            self._rename_when_listed = self._current
            self.search.clear()
            self._refresh()

    def delete_current(self) -> None:
        if self._current:
            self.commands.delete([self._current])

    def undo_delete(self) -> None:
        """Bring back what was deleted last. It works again for the one before, and after the notice has gone."""
        self.commands.undo_delete()

    def _open(self, id: str) -> None:
        if id not in self.commands.leaving:
            self.set_current(id)
            self.opened.emit(id)
            if self._query:
                self.found.emit(id, self._query)

    def _rename(self, id: str, title: str) -> None:
        self._store.rename(id, title)
        self._refresh()
        self.renamed.emit(id, title)

    def _deleted(self, ids: list[str]) -> None:
        if self._current in ids:
            self._deleted_while_open.add(self._current)
            self.set_current(None)
        self._show_notice()
        self._refresh()
        for id in ids:
            self.deleted.emit(id)

    def _restored(self, ids: list[str]) -> None:
        """The window opens a chat that is `restored`, so of several it hears only of the one that was open."""
        self._show_notice()
        self._refresh_soon()
        for id in ids:
            if len(ids) == 1 or id in self._deleted_while_open:
                self.restored.emit(id)
        self._deleted_while_open.difference_update(ids)

    def _show_notice(self) -> None:
        if words := self.commands.last_deletion:
            self.notice_text.setText(words)
            self._notice_timer.start()
        self.notice.setVisible(bool(words))

    def _offer_clearing(self, query: str) -> None:
        self.clear_button.setVisible(bool(query))

    def _refresh_soon(self) -> None:
        self._stale = self.window().isVisible() and not self.isVisible()  # Closed, it costs nothing.
        if not self._stale and not self._gather.isActive():
            self._gather.start()

    def _refresh(self) -> None:
        self._gather.stop()
        self._searches += 1
        query = self.search.text().strip()
        self._store.search(query, partial(self._show_chats, self._searches, query))
        self._midnight.start(_DAY_MS - QTime.currentTime().msecsSinceStartOfDay() + 1000)

    def _show_chats(self, search: int, query: str, chats: list[ChatSummary]) -> None:
        if not isValid(self) or search != self._searches:
            return
        self._query = query
        self.commands.leaving &= {chat.id for chat in chats}
        self.list.show_chats(chats, query)
        self.empty_title.setText("No chats match" if query else "No chats yet")
        self._empty_advice.setText(
            "Search looks in titles and messages. Try fewer words."
            if query
            else "Send a message, and the chat is saved here, on this computer."
        )
        self.list.setVisible(bool(chats))
        self.empty.setVisible(not chats)
        id, self._rename_when_listed = self._rename_when_listed, None
        if id:
            self.list.start_renaming(id)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._stale:
            self._stale = False
            self._refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """In the search field, Escape clears, and Down or Enter goes to the results."""
        if not isinstance(event, QKeyEvent) or event.type() == QEvent.Type.KeyRelease:
            return False
        if event.key() == Qt.Key.Key_Escape and self.search.text():
            action = self.search.clear
        elif event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            action = self.list.focus_first
        else:
            return False
        if event.type() == QEvent.Type.KeyPress:
            action()
        event.accept()
        return True
