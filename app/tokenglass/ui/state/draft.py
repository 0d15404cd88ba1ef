"""What the unsent message would cost: tokenized as it is typed, in the background."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from tokenglass.chat.attachment import Attachment
from tokenglass.chat.context import fit_conversation
from tokenglass.chat.conversation import Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.errors import InputError
from tokenglass.model.loaded import Model
from tokenglass.service.worker import Worker
from tokenglass.ui.state.session import Session

# A pasted book is counted in full, but only this much of it becomes chips.
_SHOWN_TOKENS = 2000
# Measuring a long chat would compete with its first paint for the interpreter, so it waits a moment.
_LONG_CHAT, _LATER_MILLISECONDS = 40, 400


@dataclass(frozen=True)
class DraftTokens:
    """The tokens of the unsent message. `count` is for the typed text, and `files` has each attachment's cost."""

    ids: tuple[int, ...]
    pieces: tuple[bytes, ...]
    count: int
    files: dict[Attachment, int]
    warning: str | None

    @property
    def total(self) -> int:
        return self.count + sum(self.files.values())


NO_TOKENS = DraftTokens((), (), 0, {}, None)


class DraftMeter(QObject):
    """Counts the tokens that the next prompt would take.

    `history` is the size of the next prompt before the draft goes into it.
    """

    changed = Signal()

    def __init__(self, session: Session, background: Worker) -> None:
        super().__init__(session)
        self._session, self._background = session, background
        self.tokens = NO_TOKENS
        self.history = 0
        self._templated: tuple[str, bool | None] = ("", None)
        self._later = QTimer(self, singleShot=True, interval=_LATER_MILLISECONDS)
        self._later.timeout.connect(self._measure_history)
        session.draft_changed.connect(self._count_draft)
        session.host.changed.connect(self._count_draft)
        for signal in (session.path_changed, session.run_changed, session.host.changed):
            signal.connect(self._count_history)
        session.settings_changed.connect(self._check_settings)

    def _count_draft(self) -> None:
        chat, model = self._session.conversation, self._session.host.model
        if model:
            system, known = "" if chat.raw else chat.settings.system, self.tokens.files
            work = partial(_tokenize, model, chat.draft, chat.draft_attachments, known, system, raw=chat.raw)
            self._background.ask(self, work, self._counted_draft)
        else:  # The last model's counts go, after any that are still on their way.
            self._background.ask(self, lambda: NO_TOKENS, self._counted_draft)

    def _counted_draft(self, tokens: DraftTokens) -> None:
        self.tokens = tokens
        self.changed.emit()

    def _check_settings(self) -> None:
        settings = self._session.conversation.settings
        if (settings.system, settings.think) != self._templated:
            self._count_draft()
            self._count_history()

    def _count_history(self) -> None:
        chat = self._session.conversation
        self._templated = chat.settings.system, chat.settings.think
        if len(chat.path()) > _LONG_CHAT:
            self._later.start()
        else:
            self._measure_history()

    def _measure_history(self) -> None:
        chat, model = self._session.conversation, self._session.host.model
        if model and not self._session.running((chat.path() or [chat.root])[-1]):
            work = partial(_measure, model, chat.path(), chat.settings, raw=chat.raw)
            self._background.ask((self, "history"), work, self._counted_history)

    def _counted_history(self, count: int) -> None:
        self.history = count
        self.changed.emit()


def _tokenize(
    model: Model, text: str, files: tuple[Attachment, ...], known: dict[Attachment, int], system: str, *, raw: bool
) -> DraftTokens:
    tokenizer = model.tokenizer
    ids = tokenizer.encode_raw(text) if raw and text else tokenizer.encode(text)
    costs = {file: known.get(file) or len(tokenizer.encode(file.block)) for file in files}
    shown = tuple(ids[-_SHOWN_TOKENS:])
    warning = tokenizer.warning(text + system + "".join(file.characters for file in files))
    return DraftTokens(shown, tokenizer.pieces(shown), len(ids), costs, warning)


def _measure(model: Model, nodes: list[Node], settings: ChatSettings, *, raw: bool) -> int:
    try:
        return len(fit_conversation(model, [*nodes, Node("user")], settings, raw=raw).ids)
    except InputError:  # Sending will say what is wrong. Until then the last reply's size is the best figure.
        replies = (node.reply for node in reversed(nodes) if node.reply)
        return next((reply.length for reply in replies if reply.model.name == model.info.name), 0)
