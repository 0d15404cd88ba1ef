"""Deleting messages of the open chat, and undoing that until the window closes."""

from collections import defaultdict

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Deletion, Node
from tokenglass.ui.state.session import Session


class Deletions(QObject):
    deleted = Signal(int)
    """How many messages went."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._done: dict[str, list[Deletion]] = defaultdict(list)  # By the chat's ID.

    def delete(self, node: Node, *, branch: bool) -> None:
        session, chat = self._session, self._session.conversation
        deletion = chat.delete(node, branch=branch)
        for run in session.service.runs:
            if run.conversation is chat and (not run.node or run.node.deleted):  # Its place in the chat may be gone.
                run.withdraw()
        self._done[chat.id].append(deletion)
        self._announce(deletion)
        self.deleted.emit(len(deletion.nodes))

    def undo(self) -> None:
        """The open chat's latest."""
        chat = self._session.conversation
        done = self._done[chat.id]
        if done and chat.restore(deletion := done.pop()):
            self._announce(deletion)
            self._session.show_branch(deletion.node)

    def _announce(self, deletion: Deletion) -> None:
        session = self._session
        if session.conversation is session.own_chat:
            session.store.touch_deletion(session.conversation, deletion)
        session.path_changed.emit()
