"""One reply in progress: made in the worker's thread, and mirrored into its message in the window's."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.plans import Plan
from tokenglass.chat.turn import Event, Request, Step, reply_to
from tokenglass.engine.decoder import Logits
from tokenglass.errors import Cancelled, TokenglassError, explain
from tokenglass.model.loaded import ModelInfo
from tokenglass.progress import Progress
from tokenglass.service.controls import Pace, ReplyControls
from tokenglass.service.model_host import ModelHost


class Run(QObject):
    """`logits` are those of the newest token, of the least certain one, and of the step that a pause waits at."""

    started = Signal()
    advanced = Signal()
    finished = Signal(str)
    """With the reason if it was refused or failed, and otherwise with nothing."""

    def __init__(self, host: ModelHost, conversation: Conversation, plan: Plan, pace: Pace) -> None:
        super().__init__()
        self.conversation, self.plan = conversation, plan
        self.node: Node | None = None
        self.reading: Progress | None = None
        self.waiting = self.decided = False
        self.logits: dict[int, Logits] = {}
        self.controls = ReplyControls(host.worker, pace, plan.sampling or conversation.settings.sampling, self._wait)
        self.controls.advance(plan.forced)
        self._host, self._worker = host, host.worker
        self._least_certain = (-1.0, 0)
        self._changed = False
        self._worker.delivered.connect(self._announce)
        self._worker.submit(self._generate)

    def advance(self, tokens: Iterable[int | None]) -> None:
        """The step on show is now `decided`: a click on its candidates would land on the next one."""
        self.decided = True
        self.controls.advance(tokens)

    def _generate(self) -> None:
        post, problem = self._worker.post, ""
        try:
            self.controls.interrupt.check()
            model = self._host.model
            if model is None:
                raise TokenglassError("The model is not loaded, so nothing was sent.")
            request = self.plan.prepare(model)
            post(lambda: self._start(model.info, request))
            for event in reply_to(model, request, self.controls.decide, self.controls.interrupt, self._report):
                post(partial(self._take, event), batched=True)
        except Cancelled:  # Stopped before it began, so nothing was sent.
            pass
        except Exception as error:  # The window must hear that the run is over, whatever ended it.
            problem = explain(error)
        post(lambda: self._finish(problem))

    def _report(self, progress: Progress) -> None:
        self._worker.post(lambda: self._read(progress), batched=True)

    # The rest runs in the window's thread.

    def _start(self, model: ModelInfo, request: Request) -> None:
        self.node = self.plan.attach(model, request)
        self.started.emit()

    def _read(self, progress: Progress) -> None:
        self.reading, self._changed = progress, True

    def _take(self, event: Event) -> None:
        assert self.node and self.node.reply
        if isinstance(event, Step):
            position = self.node.reply.length
            if event.record.odds.entropy > self._least_certain[0]:
                self._least_certain = (event.record.odds.entropy, position)
            kept = self._least_certain[1]
            self.logits = {kept: self.logits.get(kept, event.logits), position: event.logits}
        self.node.apply(event)
        self.reading, self.waiting, self._changed = None, False, True

    def _wait(self, index: int, logits: Logits) -> None:
        assert self.node and self.node.reply
        self.logits[len(self.node.reply.prompt.ids) + index] = logits
        self.waiting, self.decided, self._changed = True, False, True

    def _announce(self) -> None:
        if self._changed:
            self._changed = False
            self.advanced.emit()

    def _finish(self, problem: str) -> None:
        self._worker.delivered.disconnect(self._announce)
        self.reading, self.waiting = None, False
        self.finished.emit(problem)
