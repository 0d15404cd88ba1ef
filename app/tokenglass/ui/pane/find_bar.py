"""Finds words in the open chat, on every branch, and goes from one match to the next."""

from collections import defaultdict

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit

from tokenglass.chat.conversation import Node
from tokenglass.storage.matches import MAX_MATCHES, Match, find_matches
from tokenglass.ui.state.marks import Tint
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ToolButton, announce, label, row, styled

_TYPING_MILLISECONDS = 150
_LONGEST_QUERY = 500


class FindBar(QFrame):
    """The search runs in the background. `matches` are those of the last one that has ended."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "window")
        self._workspace, self._session, theme = workspace, workspace.session, workspace.theme
        self.matches: list[Match] = []
        self.current = self._searches = 0
        self._awaited: tuple[str, str] | None = None  # A chat that is being opened, and what to find in it.
        self.box = QLineEdit(placeholderText="Find in this chat", maxLength=_LONGEST_QUERY)
        self.box.setAccessibleName("Find in this chat")
        self.count = label(look="small")
        self.previous = ToolButton(theme, "Previous match", lambda: self.step(-1), icon="previous")
        self.next = ToolButton(theme, "Next match", lambda: self.step(1), icon="next")
        close = ToolButton(theme, "Close Find", self.hide, icon="close")
        self.setLayout(row(self.box, self.count, self.previous, self.next, close, spacing=4, margins=(8, 4, 8, 4)))
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._typing.timeout.connect(lambda: self._search(jump=True))
        self.box.textChanged.connect(lambda: self._typing.start())
        self._session.opened.connect(self._follow_chat)
        for signal in (self._session.path_changed, self._session.run_changed, theme.changed):
            signal.connect(lambda: self._search(jump=False))
        self.hide()

    def begin(self) -> None:
        self.show()
        self.box.setFocus()
        self.box.selectAll()
        self._search(jump=True)

    def find_in(self, chat_id: str, query: str) -> None:
        """Go to the first match, as soon as that chat is open."""
        self._awaited = chat_id, query
        if self._session.conversation.id == chat_id:
            self._follow_chat()

    def step(self, steps: int) -> None:
        if self.isHidden():
            self.begin()
        elif self.matches:
            self.current = (self.current + steps) % len(self.matches)
            self._show(jump=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.isHidden():  # Not when the window is only minimised.
            self.matches = []
            self._workspace.marks.paint("find", {})

    def _follow_chat(self) -> None:
        awaited, self._awaited = self._awaited, None
        self.hide()
        if awaited and awaited[0] == self._session.conversation.id:
            self.box.setText(awaited[1])
            self.show()
            self._search(jump=True)

    def _search(self, *, jump: bool) -> None:
        if self.isHidden():
            return
        self._typing.stop()
        self._searches += jump
        number, chat, query = self._searches, self._session.conversation, self.box.text()

        def found(matches: list[Match]) -> None:
            if number != self._searches or self.isHidden():
                return
            # Stepping to another branch reorders the matches, and the order must hold still while the user steps.
            if jump or set(matches) != set(self.matches):
                held = None if jump or not self.matches else self.matches[self.current]
                self.matches, self.current = matches, matches.index(held) if held in matches else 0
            self._show(jump=jump)

        self._workspace.background.fetch(lambda: find_matches(chat, query), found)

    def _show(self, *, jump: bool) -> None:
        matches, theme = self.matches, self._workspace.theme
        match = matches[self.current] if matches else None
        total = f"{len(matches):,}" + "+" * (len(matches) == MAX_MATCHES)
        place = " · in an attachment" * bool(match and match.attachment is not None)
        self.count.setText(f"{self.current + 1:,} of {total}{place}" if match else "No match" * bool(self.box.text()))
        for tool in (self.previous, self.next):
            tool.setEnabled(len(matches) > 1)
        strong, faint, tints = theme.colour("sampled"), theme.colour("sampled"), defaultdict[Node, list[Tint]](list)
        strong.setAlphaF(0.42)
        faint.setAlphaF(0.15)
        for one in matches:
            if one.attachment is None:
                tints[one.node].append((one.start, one.end, strong if one is match else faint))
        self._workspace.marks.paint("find", dict(tints))
        if match and jump and not match.node.deleted:
            if match.node not in self._session.conversation.path():
                self._session.show_branch(match.node)
            self._workspace.marks.wanted.emit(
                match.node, (match.start, match.end) if match.attachment is None else (0, 0)
            )
            announce(self, self.count.text())
