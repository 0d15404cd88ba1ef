"""Runs one lesson's example: its chat first, then the measurement that gives its figures."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling
from tokenglass.model.access import ModelAccess
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.session import ExampleChat, Session
from tokenglass.ui.tour.figures.example import Example, Figures
from tokenglass.ui.tour.figures.measurements import MEASUREMENTS
from tokenglass.ui.tour.lessons import Call, Lesson

_SEED = 1
_CUT_SHORT = "The example ended before it had a result. The arrow above runs it again."


class Runner(QObject):
    """Runs a lesson's example.

    While `figures` is None, `status` says why, and `failed` tells a refusal from a wait.
    """

    changed = Signal()
    finished = Signal()
    """The example has its first figures."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._query = ModelQuery[Figures](session)
        self._lesson: Lesson | None = None
        self._call: Call | None = None
        self._chat = ExampleChat()
        self._replies: list[Node] = []
        self._sent = 0
        self._waiting = self._finished = False
        self.figures: Figures | None = None
        self.status, self.failed = "", False
        session.run_changed.connect(self._advance)
        session.path_changed.connect(self._note_reply)
        self._query.changed.connect(self._advance)

    def start(self, lesson: Lesson) -> None:
        self.stop()
        model = self._session.host.model
        assert model
        settings = ChatSettings("", Sampling(lesson.temperature), _SEED, lesson.max_tokens)
        self._chat = ExampleChat(settings, raw=lesson.raw or model.template is None)
        # With its question already there, the chat does not flash the welcome page between lessons.
        self._chat.add(self._chat.root, Node("user", lesson.say[0]))
        self._session.set_pace(paused=False, slow=False)
        self._session.show_temporary(self._chat)
        self._lesson, self._call, self._waiting = lesson, lesson.figures, True
        self._report("Running the example…")
        self._advance()

    def revise(self, call: Call) -> None:
        """If the lesson makes this measurement, make it again with these arguments."""
        if self._call and self._call[0] == call[0] and self._call != call:
            self._call, self._waiting = call, True
            self._advance()

    def stop(self) -> None:
        self._lesson = self._call = self.figures = None
        self._replies, self._sent = [], 0
        self._waiting = self._finished = False
        self._query.cancel()
        self._session.stop()

    def _note_reply(self) -> None:
        """The figures are about the lesson's own replies, whatever the reader goes on to do in its chat."""
        run = self._session.run
        if run and run.node and run.conversation is self._chat and len(self._replies) < self._sent:
            self._replies.append(run.node)

    def _advance(self) -> None:
        lesson = self._lesson
        if lesson is None or not self._waiting or (self._session.run and not self._finished):
            return
        replies = [node.reply for node in self._replies if node.reply and node.reply.ids]
        if len(replies) < self._sent or any(not r.ending or r.ending.reason == "stopped" for r in replies):
            self._end(None, _CUT_SHORT)
        elif self._sent < len(lesson.say):
            self._sent += 1
            if self._sent == 1:
                self._session.regenerate(self._chat.root.children[0])
            else:
                self._session.send(lesson.say[self._sent - 1])
        elif self._call is None:
            self._end({})
        else:
            self._measure(self._call)

    def _measure(self, call: Call) -> None:
        work = partial(measure, call, self._replies[-1], self._chat.raw)
        if figures := self._query.get((self._chat, *call), work):
            self._end(figures)
        elif self._query.failed:
            self._end(None, self._query.status)
        elif self.figures is None:  # Otherwise the card would flicker at every key.
            self._report(self._query.status)

    def _end(self, figures: Figures | None, problem: str = "") -> None:
        self.figures, self._waiting = figures, False
        self._report(problem, failed=figures is None)
        if figures is not None and not self._finished:
            self._finished = True
            self.finished.emit()

    def _report(self, status: str, *, failed: bool = False) -> None:
        self.status, self.failed = status, failed
        self.changed.emit()


def measure(call: Call, node: Node, raw: bool, access: ModelAccess) -> Figures:
    name, *arguments = call
    return MEASUREMENTS[name](Example(access, node, raw), *arguments)
