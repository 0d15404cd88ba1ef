"""One message in the transcript, with what can be done to it."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QFrame, QMenu, QToolButton, QWidget

from tokenglass.chat.conversation import Node
from tokenglass.ui.pane.attachments import AttachmentButton
from tokenglass.ui.pane.message_box import MessageBox
from tokenglass.ui.richtext.view import MessageText
from tokenglass.ui.state.marks import Tint, layered
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, ToolButton, button, column, frame, label, row, styled

_BUBBLE_SHARE = 0.85
_BUBBLE_MARGINS = (12, 8, 12, 8)


class Card(QWidget):
    """A subclass arranges `shown` (the text), `editor` and `tools`, and fills them in `refresh`."""

    edit_cancelled = Signal()

    def __init__(self, workspace: Workspace, node: Node, save: str) -> None:
        super().__init__()
        self.node, self._workspace, self._session, self._save = node, workspace, workspace.session, save
        self.text = styled(MessageText(workspace.theme.text_style()), "reading")
        self.text.clicked.connect(self._select)
        self.text.dragged.connect(partial(workspace.selection.dragged.emit, node))
        self._overlay: list[Tint] = []
        self.shown: QWidget = self.text
        self.editor = styled(QFrame(), "card")
        self.editor.hide()
        self.box: MessageBox | None = None
        self.previous = self._tool("Previous branch", "previous", partial(self._switch, -1))
        self.branch = label(look="small")
        self.next = self._tool("Next branch", "next", partial(self._switch, 1))
        self._switcher = frame(row(self.previous, self.branch, self.next, spacing=0))
        self.copy = self._tool("Copy", "copy", lambda: QGuiApplication.clipboard().setText(node.text))
        self.edit = self._tool("Edit, as a new branch", "edit", self.start_editing)
        self.more = self._tool("More", "more", None)
        self.more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.menu = QMenu(self.more)
        self.more.setMenu(self.menu)
        delete = workspace.deletions.delete
        self.delete = self.menu.addAction("Delete this message", partial(delete, node, branch=False))
        self.delete_branch = self.menu.addAction("Delete it and all that follows", partial(delete, node, branch=True))
        self.menu.aboutToShow.connect(lambda: self.delete_branch.setVisible(bool(node.children)))
        self.tools = row(self._switcher, self.copy, self.edit, spacing=2)
        workspace.theme.changed.connect(self._restyle)

    def refresh(self) -> None:
        assert self.node.parent
        siblings = self.node.parent.children
        place = siblings.index(self.node)
        self._switcher.setVisible(len(siblings) > 1)
        self.branch.setText(f"{place + 1}/{len(siblings)}")
        self.previous.setEnabled(place > 0)
        self.next.setEnabled(place + 1 < len(siblings))

    def show_marks(self) -> None:
        if (tints := layered(self._workspace.marks.on(self.node), self._own_marks())) != self._overlay:
            self._overlay = tints
            self.text.set_overlay(tints)

    def _own_marks(self) -> Sequence[Tint]:
        return ()

    def focus_switch(self, forwards: bool) -> None:
        """Keeps the keyboard on the arrows from one branch to the next."""
        (
            self.next if self.next.isEnabled() and (forwards or not self.previous.isEnabled()) else self.previous
        ).setFocus()

    def unsent_edit(self) -> str | None:
        """What is in the editor, unless that has become a branch already."""
        assert self.node.parent
        text = self.box.text() if self.box and not self.editor.isHidden() else None
        return None if any(sibling.text == text for sibling in self.node.parent.children) else text

    def start_editing(self, text: str | None = None) -> None:
        if self.box is None:
            self.box = MessageBox("Edited message", cancellable=True)
            self.box.submitted.connect(self._submit)
            self.box.refused.connect(self._workspace.problem)
            self.box.cancelled.connect(self._stop_editing)
            actions = row(STRETCH, button("Cancel", self._stop_editing), button(self._save, self._submit, "primary"))
            self.editor.setLayout(column(self.box, actions, margins=(8, 8, 8, 8)))
        if self.editor.isHidden():
            self.box.setPlainText(self.node.text if text is None else text)
            self.box.moveCursor(QTextCursor.MoveOperation.End)
        self.shown.hide()
        self.editor.show()
        self.box.setFocus()

    def _submit(self) -> None:
        # If the text is accepted, its branch replaces this card. If it is refused, it is still here to shorten.
        assert self.box
        self._session.edit(self.node, self.box.text())

    def _stop_editing(self) -> None:
        self.edit_cancelled.emit()
        self.editor.hide()
        self.shown.show()

    def _switch(self, steps: int) -> None:
        assert self.node.parent
        siblings = self.node.parent.children
        self._session.show_branch(siblings[siblings.index(self.node) + steps])

    def _select(self, character: int) -> None:
        self._workspace.selection.select_character(self.node, character)

    def _restyle(self) -> None:
        self.text.set_style(self._workspace.theme.text_style())
        self.refresh()

    def _tool(self, name: str, icon: str, action: Callable[[], object] | None) -> ToolButton:
        return ToolButton(self._workspace.theme, name, action, icon=icon)


class QuestionCard(Card):
    def __init__(self, workspace: Workspace, node: Node) -> None:
        super().__init__(workspace, node, "Send")
        name = {"user": "Your message", "tool": "Tool result"}.get(node.role, "System message")
        self.text.setAccessibleName(name)
        self._files = [AttachmentButton(workspace, file) for file in node.attachments]
        self._bubble = frame(column(*self._files, self.text, spacing=4, margins=_BUBBLE_MARGINS), "bubble")
        self.shown = frame(row(STRETCH, self._bubble))
        self.answer = ToolButton(workspace.theme, "Get a reply", partial(self._session.regenerate, node))
        self.turn = label("Waiting for the running reply to end", "small")
        self.tools.insertWidget(0, self.answer)
        self.tools.insertWidget(0, self.turn)
        if node.role != "user":
            self.tools.insertWidget(0, label(name, "small"))
        self.tools.insertStretch(0)
        self.tools.addWidget(self.more)
        self.setLayout(column(self.shown, self.editor, self.tools, spacing=2))
        self.text.setHidden(not node.text)
        self.text.set_typed(node.text)

    def refresh(self) -> None:
        super().refresh()
        waiting = self.node in self._session.waiting
        self.answer.setVisible(self.node.role == "user" and not (self.node.children or waiting))
        self.turn.setVisible(waiting)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        self.text.ensurePolished()
        names = (file.sizeHint().width() for file in self._files)
        wanted = max([self.text.ideal_width(), *names]) + _BUBBLE_MARGINS[0] + _BUBBLE_MARGINS[2] + 2
        self._bubble.setFixedWidth(min(wanted, int(self.width() * _BUBBLE_SHARE)))
