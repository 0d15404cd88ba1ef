"""Runs one lesson's example: its chat first, then the questions that give its figures."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling
from tokenglass.ui.state.query import ModelQuery
from tokenglass.ui.state.session import ExampleChat, Session
from tokenglass.ui.tour.figures import Findings, find
from tokenglass.ui.tour.lessons import Lesson

_SEED = 1
_CUT_SHORT = "The example ended before it had a result. The arrow above runs it again."


class Runner(QObject):
    """Runs a lesson's example.

    While there are no `findings`, `status` says why, and `failed` tells a refusal from a wait.
    """

    changed = Signal()
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._query = ModelQuery[Findings](session)
        self._lesson: Lesson | None = None
        self._chat = ExampleChat()
        self._replies: list[Node] = []
        self._sent = 0
        self.findings: Findings | None = None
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
        self._session.show_example(self._chat)
        self._lesson = lesson
        self._report("Running the example…")
        self._advance()

    def stop(self) -> None:
        self._lesson = self.findings = None
        self._replies, self._sent = [], 0
        self._query.cancel()
        self._session.stop()

    def _note_reply(self) -> None:
        """The figures are about the lesson's own replies, whatever the reader goes on to do in its chat."""
        run = self._session.run
        if run and run.node and run.conversation is self._chat and len(self._replies) < self._sent:
            self._replies.append(run.node)

    def _advance(self) -> None:
        lesson = self._lesson
        if lesson is None or self._session.run:
            return
        replies = [node.reply for node in self._replies if node.reply and node.reply.ids]
        if len(replies) < self._sent or any(not r.ending or r.ending.reason == "stopped" for r in replies):
            self._end(_CUT_SHORT)
        elif self._sent < len(lesson.say):
            self._sent += 1
            if self._sent == 1:
                self._session.regenerate(self._chat.root.children[0])
            else:
                self._session.send(lesson.say[self._sent - 1])
        elif findings := self._query.get(self._chat, partial(find, lesson.figures, replies[-1])):
            self.findings = findings
            self._end("")
            self.finished.emit()
        elif self._query.failed:
            self._end(self._query.status)
        else:
            self._report(self._query.status)

    def _end(self, problem: str) -> None:
        self._lesson = None
        self._report(problem, failed=bool(problem))

    def _report(self, status: str, *, failed: bool = False) -> None:
        self.status, self.failed = status, failed
        self.changed.emit()
