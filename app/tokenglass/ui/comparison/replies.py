"""The Replies tab: which two replies of the open chat are compared, or how to get a second."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.ui.comparison.reply_pair import ReplyPair
from tokenglass.ui.panels.panel import empty_state
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, frame, row

_NONE = (
    "This chat has no replies yet.\nSend a message and regenerate its reply, and the two will stand here side by side."
)
_RUNNING = "Waiting for the reply to end…"
_ONE = "There is only one reply so far.\nRegenerate it, or select one of its tokens and click another candidate."


class RepliesTab(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._theme, self._session = workspace.theme, workspace.session
        self.pair: ReplyPair | None = None
        self._offered: list[tuple[Node, int]] = []
        self.empty = empty_state(_NONE)
        self.regenerate = button("Regenerate the reply", lambda: self._session.regenerate(self._offered[0][0]))
        offer = row(STRETCH, self.regenerate, STRETCH)
        self._blank = frame(column(STRETCH, self.empty, offer, STRETCH, spacing=12, margins=(16, 16, 16, 16)), "card")
        self._layout = column(self._blank)
        self.setLayout(self._layout)
        self._session.opened.connect(self._drop_pair)
        self._session.path_changed.connect(self._follow)
        self._session.run_changed.connect(self._follow)

    def show_pair(self, nodes: tuple[Node, Node] | None) -> None:
        self._drop_pair()
        self._offered = self._replies()
        if nodes and set(nodes) <= set(self._session.conversation.nodes()):
            self.pair = ReplyPair(self._theme, self._session.conversation, *nodes)
            self._layout.addWidget(self.pair)
        self._blank.setVisible(self.pair is None)
        self.empty.setText(_ONE if self._offered else _NONE)
        self.regenerate.setVisible(bool(self._offered))

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()

    def _follow(self) -> None:
        """A new reply joins the pickers once it has ended, and the two that were picked stay."""
        if not self.isVisible():
            return
        chat, run = self._session.conversation, self._session.run
        if run and run.conversation is chat:
            self.empty.setText(_RUNNING)
            self.regenerate.hide()
        elif self.pair is None:
            newest = max((node for node, _ in self._replies()), key=lambda node: node.created, default=None)
            self.show_pair(with_partner(chat, newest) if newest else None)
        elif self._replies() != self._offered:
            self.show_pair((self.pair.left.node, self.pair.right.node))

    def _replies(self) -> list[tuple[Node, int]]:
        return [(node, len(node.text)) for node in self._session.conversation.nodes() if node.role == "assistant"]

    def _drop_pair(self) -> None:
        if self.pair:
            self.pair.hide()
            self.pair.deleteLater()
            self.pair = None


def with_partner(conversation: Conversation, node: Node) -> tuple[Node, Node] | None:
    """A reply and its nearest sibling, or else the latest other reply. The older comes first."""
    assert node.parent
    siblings = node.parent.children
    place = siblings.index(node)
    latest = sorted(conversation.nodes(), key=lambda other: -other.created)
    others = [*siblings[:place][::-1], *siblings[place + 1 :], *latest]
    other = next((other for other in others if other.role == "assistant" and other is not node), None)
    if other is None:
        return None
    return (other, node) if other.created <= node.created else (node, other)
