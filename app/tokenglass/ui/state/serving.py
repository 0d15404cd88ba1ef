"""The window's local server: its switch, and the requests that it has had."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Conversation
from tokenglass.errors import explain
from tokenglass.server.exchange import Exchange
from tokenglass.service.worker import Worker
from tokenglass.storage.preferences import Preferences
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.storage.snapshot import copy_conversation
from tokenglass.ui.state.session import Session

if TYPE_CHECKING:
    from tokenglass.server.listening import Server

KEPT_REQUESTS, KEPT_TOKENS = 100, 50_000


class Serving(QObject):
    """Runs the server as the preferences say. It has a `url` while it listens, and a `problem` if it could not start.

    `exchanges` are the latest requests, oldest first. They are in memory only.
    """

    changed = Signal()
    requests_changed = Signal()
    failed = Signal(str)

    def __init__(self, session: Session, preferences: Preferences, background: Worker) -> None:
        super().__init__(session)
        self._session, self._preferences, self._background = session, preferences, background
        self._server: Server | None = None  # Only the background thread touches it, until `close`.
        self.url = self.problem = ""
        self.exchanges: list[Exchange] = []
        self._tokens: dict[Exchange, int] = {}
        self._opened: Exchange | None = None
        self._closed = False
        if preferences.serving:
            self.configure(True, preferences.server)

    @property
    def opened(self) -> Exchange | None:
        """The request that the window shows as a chat."""
        return self._opened if self._opened and self._opened.conversation is self._session.conversation else None

    def configure(self, on: bool, settings: ServerSettings) -> None:
        self._preferences.serving, self._preferences.server = on, settings
        self._background.fetch(partial(self._restart, on, settings), self._restarted)

    def open(self, exchange: Exchange) -> None:
        assert exchange.conversation
        self._opened = exchange
        self._session.show_temporary(exchange.conversation)

    def fork(self) -> None:
        """Save a copy of the open request as an ordinary chat, and go on in that."""
        self._session.adopt(replace(copy_conversation(self._session.conversation), id=Conversation().id))

    def clear(self) -> None:
        """Forget the requests that have ended."""
        self.exchanges = [exchange for exchange in self.exchanges if exchange.seconds is None]
        self._tokens.clear()
        self.requests_changed.emit()

    def close(self) -> None:
        self._closed = True
        self._background.wait_for(partial(self._restart, False, self._preferences.server))

    def _restart(self, on: bool, settings: ServerSettings) -> tuple[str, str]:
        """In the background. Gives the address and the problem."""
        if self._server:
            self._server.close()
            self._server = None
        if not on:
            return "", ""
        from tokenglass.server.listening import Server, listen  # With the server off, launch loads no network code.

        try:
            self._server = Server(self._session.service, listen(settings.port), settings, self._note)
        except Exception as error:  # It is shown beside the switch.
            return "", explain(error)
        return self._server.url, ""

    def _restarted(self, outcome: tuple[str, str]) -> None:
        if not self._closed:
            self.url, self.problem = outcome
            self.changed.emit()
            if self.problem:
                self.failed.emit(self.problem)

    def _note(self, exchange: Exchange) -> None:
        if exchange not in self.exchanges:
            self.exchanges.append(exchange)
        if exchange.seconds is not None:
            nodes = exchange.conversation.nodes() if exchange.conversation else ()
            self._tokens[exchange] = sum(len(node.reply.ids) for node in nodes if node.reply)
        # Only requests that have ended are forgotten, and never the last of those.
        while len(self._tokens) > 1 and (
            len(self.exchanges) > KEPT_REQUESTS or sum(self._tokens.values()) > KEPT_TOKENS
        ):
            del self._tokens[oldest := next(iter(self._tokens))]
            self.exchanges.remove(oldest)
        if not self._closed:
            self.requests_changed.emit()
