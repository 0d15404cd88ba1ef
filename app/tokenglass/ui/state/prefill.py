"""Reads the chat and its draft into the cache while the user types, so that the reply can start at once."""

from functools import partial

from PySide6.QtCore import QObject, QTimer

from tokenglass.chat.context import fit_conversation
from tokenglass.chat.conversation import Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import TokenglassError
from tokenglass.model.loaded import Model
from tokenglass.ui.state.session import Session

_PAUSE_MILLISECONDS = 500
_TOKENS_AT_ONCE = 32  # The panels' queries are served in between.


class DraftPrefill(QObject):
    """Prefills the draft during a pause in typing.

    It changes no number of a converted model, whose passes over several tokens agree however a prompt is split.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._host = session, session.host
        self._interrupt = Interrupt()
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MILLISECONDS)
        self._pause.timeout.connect(self._begin)
        for signal in (session.starting, session.closing, session.opened, session.host.changed):
            signal.connect(self._end)

    def typed(self) -> None:
        """Only typing starts it. Merely opening a chat that has a draft must not cost the cache."""
        self._pause.start()

    def _end(self) -> None:
        self._pause.stop()
        self._interrupt.set()

    def _begin(self) -> None:
        self._end()
        chat, model = self._session.conversation, self._host.model
        if model and _gains(model) and chat.draft.strip() and not self._session.run:
            self._interrupt = Interrupt()
            nodes = [*chat.path(), Node("user", chat.draft, chat.draft_attachments)]
            work = partial(_prompt_ids, model, nodes, chat.settings, raw=chat.raw)
            self._host.worker.fetch(work, partial(self._go_on, model, self._interrupt))

    def _go_on(self, model: Model, interrupt: Interrupt, ids: tuple[int, ...]) -> None:
        if ids and interrupt is self._interrupt:
            self._host.worker.fetch(partial(_read_more, model, ids, interrupt), partial(self._go_on, model, interrupt))


def _gains(model: Model) -> bool:
    """On a GPU reading is quick anyway, and the split could change the rounding. Some foreign models have no cache."""
    return model.decoder.device == "cpu" and model.decoder.cache_bytes_per_token > 0


def _prompt_ids(model: Model, nodes: list[Node], settings: ChatSettings, *, raw: bool) -> tuple[int, ...]:
    try:
        return fit_conversation(model, nodes, settings, raw=raw).ids
    except TokenglassError:  # Sending will say what is wrong.
        return ()


def _read_more(model: Model, ids: tuple[int, ...], interrupt: Interrupt) -> tuple[int, ...]:
    """Returns `ids` again until they are all cached."""
    interrupt.check()
    cached = model.decoder.cached(ids)
    if cached == len(ids):
        return ()
    model.decoder.prefill(ids[: cached + _TOKENS_AT_ONCE], interrupt)
    return ids
