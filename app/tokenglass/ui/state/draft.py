"""What the unsent message would cost: tokenized as it is typed, in the background."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from tokenglass.chat.attachment import Attachment
from tokenglass.chat.context import allowance, fit_conversation
from tokenglass.chat.conversation import Node
from tokenglass.chat.documents import attached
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
    """The tokens of the unsent message. `count` is for the typed text, and `files` has each whole file's cost.

    `long` are the files, of the draft and of the chat so far, that are searched instead.
    """

    ids: tuple[int, ...]
    pieces: tuple[bytes, ...]
    count: int
    files: dict[Attachment, int]
    warning: str | None
    long: tuple[Attachment, ...] = ()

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
        self._templated = _of_the_prompt(ChatSettings())
        self._sent: list[Attachment] = []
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
            self._sent = attached(chat.path())
            work = partial(
                _tokenize, model, chat.draft, chat.draft_attachments, self._sent, chat.settings, raw=chat.raw
            )
            self._background.ask(self, work, self._counted_draft)
        else:  # The last model's counts go, after any that are still on their way.
            self._background.ask(self, lambda: NO_TOKENS, self._counted_draft)

    def _counted_draft(self, tokens: DraftTokens) -> None:
        self.tokens = tokens
        self._session.host.documents.index(tokens.long)
        self.changed.emit()

    def _check_settings(self) -> None:
        if _of_the_prompt(self._session.conversation.settings) != self._templated:
            self._count_draft()
            self._count_history()

    def _count_history(self) -> None:
        chat = self._session.conversation
        self._templated = _of_the_prompt(chat.settings)
        if attached(chat.path()) != self._sent:
            self._count_draft()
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


def _of_the_prompt(settings: ChatSettings) -> tuple[object, ...]:
    return settings.system, settings.think, settings.read_whole, settings.constraints.tools


def _tokenize(
    model: Model, text: str, files: tuple[Attachment, ...], sent: list[Attachment], settings: ChatSettings, *, raw: bool
) -> DraftTokens:
    tokenizer, room = model.tokenizer, allowance(model, settings)
    ids = tokenizer.encode_raw(text) if raw and text else tokenizer.encode(text)
    long = () if raw else tuple(room.long([*sent, *files]))
    costs = {file: room.cost(file) for file in files if file not in long}
    shown = tuple(ids[-_SHOWN_TOKENS:])
    warning = tokenizer.warning(text + ("" if raw else settings.system) + "".join(file.characters for file in costs))
    return DraftTokens(shown, tokenizer.pieces(shown), len(ids), costs, warning, long)


def _measure(model: Model, nodes: list[Node], settings: ChatSettings, *, raw: bool) -> int:
    try:
        return len(fit_conversation(model, [*nodes, Node("user")], settings, raw=raw).ids)
    except InputError:  # Sending will say what is wrong. Until then the last reply's size is the best figure.
        replies = (node.reply for node in reversed(nodes) if node.reply)
        return next((reply.length for reply in replies if reply.model.name == model.info.name), 0)
