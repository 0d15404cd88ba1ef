"""The token that a panel looks inside the model for: the chat's, or one of a sentence typed into the panel."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from tokenglass.engine.decoder import Decoder
from tokenglass.engine.speculation import was_prefilled
from tokenglass.errors import TokenglassError
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import UNCHANGED, Changes
from tokenglass.model.loaded import ModelInfo
from tokenglass.text.pieces import piece_label
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.selection import Focus
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, ToolButton, column, label, row
from tokenglass.ui.widgets.wording import FOCUS_REASONS, counted, step_titles

T = TypeVar("T")

# A look costs about two of the reply's own steps, so one a second hardly slows it.
_FOLLOW_MILLISECONDS = 1000
_TYPING_MILLISECONDS = 300
_UNASKED_TOKENS = 128  # About a second of reading.


@dataclass(frozen=True)
class Subject:
    """The token that a deep panel explains, in a chat or a typed sentence.

    `ids` and `pieces` are the whole context or sentence. While a reply is paused, `position` is one past the end.

    The first `given` tokens were not sampled. `why` and `opening` are the focus's. A typed token counts as selected.
    """

    ids: tuple[int, ...]
    pieces: tuple[bytes, ...]
    position: int
    typed: bool
    made_by: ModelInfo | None
    given: int = 0
    why: str = "selected"
    changes: Changes = UNCHANGED
    opening: int = 0

    def titles(self, verb: str = "") -> list[str]:
        piece = self.pieces[self.position] if self.position < len(self.pieces) else None
        verb = verb or ("Given" if self.position < self.given else "Choosing")
        return step_titles(self.pieces[self.opening : self.position], piece, verb)

    def decoder(self, access: ModelAccess, upto: int) -> Decoder:
        """A decoder whose cache starts with the first `upto` tokens. A long context is reread only on request."""
        if self.typed:
            return access.scratch(self.ids)
        ids, access = self.ids[:upto], access.under(self.changes)
        if self.why != "selected" and len(ids) - access.model.decoder.cached(ids) > _UNASKED_TOKENS:
            raise TokenglassError(
                f"The model must read {counted(len(ids), 'token')} of this chat again to show this. "
                "Click a word in the chat to start."
            )
        return access.holding(ids)

    def recomputed(self, decoder: Decoder, position: int) -> bool:
        """Whether the numbers can differ from the reply's own, because its kernels or its passes were others."""
        other_kernels = self.made_by is not None and self.made_by.kernels != decoder.kernels.name
        return other_kernels or was_prefilled(decoder, self.ids[: position + 1], self.given)


class SubjectBar(QWidget):
    """The heading follows `subject()`, until a panel takes it over with `entitle`."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._host, self._selection, self._session = workspace.host, workspace.selection, workspace.session
        self._text = ""
        self._position: int | None = None
        self._focus = self._selection.focus
        self._subject: Subject | None = None
        self._stale, self._entitled = True, False
        self._listed: tuple[bytes, ...] = ()
        self.problem = ""
        """Why `subject()` gave None for a typed sentence."""

        self.box = QLineEdit(placeholderText="Showing the chat. Or type any sentence here")
        self.box.setAccessibleName("A sentence to look at instead of the chat")
        self.leave = ToolButton(workspace.theme, "Back to the chat", lambda: self.set_text(""), icon="close")
        self.tokens = QComboBox()
        self.tokens.setAccessibleName("The token of the sentence to look at")
        self.tokens.setToolTip("The token to look at")
        self.tokens.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.tokens.setMinimumContentsLength(7)
        self.heading, self.why = ElidedLabel(), label(look="small")
        self.previous = ToolButton(workspace.theme, "Previous token", lambda: self.step(-1), icon="previous")
        self.next = ToolButton(workspace.theme, "Next token", lambda: self.step(1), icon="next")
        title = row(self.heading, self.why, self.previous, self.next, spacing=4)
        self.setLayout(column(row(self.box, self.tokens, self.leave, spacing=4), title, spacing=4))

        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._resting = QTimer(self, singleShot=True, interval=_FOLLOW_MILLISECONDS)
        self._typing.timeout.connect(self._take_text)
        self._resting.timeout.connect(self._follow)
        self.box.textChanged.connect(lambda: self._typing.start())
        self.box.returnPressed.connect(self._take_text)
        self.tokens.activated.connect(self.choose)
        self._selection.changed.connect(self._follow)
        self._host.changed.connect(self._announce)

    def subject(self) -> Subject | None:
        if self._stale:
            self._stale, self.problem = False, ""
            self._subject = self._from_text() if self._text else self._from_chat()
        return self._subject

    def set_text(self, text: str, position: int | None = None) -> None:
        """Look at a sentence, by default at its last token. An empty one returns to the chat."""
        if text != self.box.text():  # Setting it would move the cursor of someone who is still typing.
            self.box.setText(text)
            self.box.setCursorPosition(0)
        self._typing.stop()
        self._text, self._position = text, position
        self._announce()

    def choose(self, position: int) -> None:
        """Look at another token of the same sentence or chat."""
        if self._text:
            self._position = position
            self._announce()
        elif self._focus:
            self._selection.select(self._focus.node, position)

    def step(self, steps: int) -> None:
        if subject := self.subject():
            self.choose(min(max(subject.position + steps, 0), len(subject.ids) - 1))

    def entitle(self, subject: Subject | None, verb: str = "", remark: str = "") -> None:
        """Name the subject whose data is on screen, which may be older than `subject()`. `remark` goes beside it."""
        self._entitled = True
        self._show_title(subject, verb, remark)

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _take_text(self) -> None:
        if self.box.text() != self._text:
            self.set_text(self.box.text())

    def _follow(self) -> None:
        old, new = self._focus, self._selection.focus
        if old and new and old.reply is new.reply and self._session.running(new.node):
            resting = old.why == new.why == "newest" and self._resting.isActive()
            if old is new or resting or (old == new and new.why != "selected"):
                return
        self._focus = new
        if new and new.why == "newest" and self.isVisible():
            self._resting.start()
        if self._text and new and new.why == "selected" and new is not old:
            self.set_text("")  # One selection: a click in the chat is a question to every panel.
        elif not self._text:
            self._announce()

    def _announce(self) -> None:
        self._stale = True
        if self.isVisible():
            self._show()
        self.changed.emit()

    def _from_chat(self) -> Subject | None:
        return _chat_subject(self._focus) if self._focus else None

    def _from_text(self) -> Subject | None:
        model = self._host.model
        if model is None:
            self.problem = "The model is not loaded, so this sentence cannot be read."
            return None
        ids = tuple(model.tokenizer.encode_raw(self._text))
        position = len(ids) - 1 if self._position is None else self._position
        if not ids:
            self.problem = model.tokenizer.warning(self._text) or "This text has no tokens."
        elif not 0 <= position < len(ids):
            self.problem = f"There is no position {position:,}. This text has positions 0 to {len(ids) - 1:,}."
        else:
            return Subject(ids, model.tokenizer.pieces(ids), position, True, model.info, len(ids))
        return None

    def _show(self) -> None:
        subject = self.subject()
        self.tokens.setVisible(bool(subject and subject.typed))
        self.leave.setVisible(bool(self._text))
        self.previous.setVisible(subject is not None)
        self.next.setVisible(subject is not None)
        if subject and subject.typed:
            if subject.pieces != self._listed:
                self._listed = subject.pieces
                self.tokens.clear()
                self.tokens.addItems([piece_label(piece) for piece in subject.pieces])
            self.tokens.setCurrentIndex(subject.position)
        if not self._entitled:
            self._show_title(subject, "", "")

    def _show_title(self, subject: Subject | None, verb: str, remark: str) -> None:
        self.heading.setText(*(subject.titles(verb) if subject else [""]))
        self.heading.setVisible(subject is not None)
        notes = (FOCUS_REASONS.get(subject.why), "changed model" * bool(subject.changes)) if subject else ()
        self.why.setText(" · ".join(filter(None, (*notes, remark))))
        self.why.setVisible(bool(self.why.text()))


class Inquiry(Generic[T]):
    """A query whose last answer stays, with the subject that it is about, until the next one has come."""

    def __init__(self, workspace: Workspace) -> None:
        self.model_query = ModelQuery[T](workspace.session)
        self._shown: tuple[Subject, T] | None = None
        self._asked: tuple[Subject, Hashable, Callable[[ModelAccess], T]] | None = None
        workspace.host.leaving.connect(self.forget)

    def get(self, subject: Subject, detail: Hashable, work: Callable[[ModelAccess], T]) -> tuple[Subject, T] | None:
        """`detail` is whatever else `work` depends on. If this gives None, `model_query.status` says why."""
        asked = self._asked
        if asked and asked[1] == detail and asked[0].why == subject.why == "newest" and _extends(subject, asked[0]):
            # If each newest token interrupted the last, a slow machine would never get an answer.
            self._ask(*asked)
            if self.model_query.pending:
                return self._shown
        self._ask(subject, detail, work)
        return self._shown

    def forget(self) -> None:
        self.model_query.cancel()
        self._shown = self._asked = None

    def _ask(self, subject: Subject, detail: Hashable, work: Callable[[ModelAccess], T]) -> None:
        self._asked = subject, detail, work
        answer = self.model_query.get((subject, detail), work, made_by=subject.made_by)
        if answer is not None:
            self._shown = subject, answer
        elif not self.model_query.pending:
            self._shown = None


def _chat_subject(focus: Focus) -> Subject:
    reply = focus.reply
    pieces = (*reply.prompt.pieces, *(record.chosen.piece for record in reply.records))
    ids = (*reply.prompt.ids, *reply.ids)
    given = len(reply.prompt.ids)
    return Subject(ids, pieces, focus.position, False, reply.model, given, focus.why, focus.changes, focus.opening)


def _extends(subject: Subject, earlier: Subject) -> bool:
    return subject.ids[: len(earlier.ids)] == earlier.ids
