"""Regenerates a reply with another model."""

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Node
from tokenglass.library.inventory import Listing
from tokenglass.service.run import Run
from tokenglass.ui.state.library import ModelLibrary
from tokenglass.ui.state.session import Session


class Regeneration(QObject):
    """Switches to a model, has it answer the same question, and announces the two replies when it has."""

    finished = Signal(object, object)

    def __init__(self, session: Session, library: ModelLibrary) -> None:
        super().__init__(session)
        self._session, self._library = session, library
        self._waiting: tuple[Node, Listing, str] | None = None
        self._running: tuple[Node, Run] | None = None
        session.host.changed.connect(self._ask)
        session.service.finished.connect(self._conclude)

    def start(self, node: Node, listing: Listing, precision: str) -> None:
        self._library.use(listing, precision)
        self._waiting = node, listing, precision
        self._ask()

    def _ask(self) -> None:
        """If the model did not load, the host has said why. If another chat is open by now, the user has moved on."""
        session = self._session
        if self._waiting is None or session.host.state == "loading":
            return
        (node, listing, precision), self._waiting = self._waiting, None
        if self._library.in_use(listing, precision) and node in session.conversation.path():
            session.regenerate(node)
            self._running = (node, session.run) if session.run else None

    def _conclude(self, run: Run) -> None:
        if self._running and self._running[1] is run:
            (earlier, _), self._running = self._running, None
            if run.node and run.node.text and run.conversation is self._session.conversation:
                self.finished.emit(earlier, run.node)
