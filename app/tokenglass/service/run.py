"""One reply in progress: made in the worker's thread, and mirrored into its message in the owner's."""

import contextlib
from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import partial

from tokenglass.chat.conversation import Node
from tokenglass.chat.plans import Plan
from tokenglass.chat.turn import Ending, Event, Request, Step
from tokenglass.engine.decoder import Logits
from tokenglass.errors import Cancelled, TokenglassError
from tokenglass.model.changes import Changes
from tokenglass.model.loaded import Model, ModelInfo
from tokenglass.progress import Progress
from tokenglass.service.controls import Pace, ReplyControls
from tokenglass.service.events import Emitter
from tokenglass.service.model_host import ModelHost


class Run:
    """A plan that is being carried out. It has a `request` and a `node` once the model has accepted it.

    `logits` are those of the newest token, of the least certain one, and of the step that a pause waits at.
    """

    def __init__(self, host: ModelHost, plan: Plan, pace: Pace) -> None:
        self.started = Emitter[()]()
        self.received = Emitter[Event | Progress]()
        self.advanced = Emitter[()]()
        """Once for each batch of events."""
        self.finished = Emitter[Exception | None]()
        """With the error, if it was refused or failed."""
        self.conversation, self.plan = plan.conversation, plan
        self.request: Request | None = None
        self.node: Node | None = None
        self.prefill: Progress | None = None
        self.waiting = self.decided = False
        self.logits: dict[int, Logits] = {}
        self.controls = ReplyControls(
            host.worker, pace, plan.sampling or plan.conversation.settings.sampling, self._wait, plan.changes
        )
        self._host, self._mailbox = host, host.worker.mailbox
        self._least_certain = (-1.0, 0)
        self._changed = self._withdrawn = False
        self._mailbox.delivered.connect(self._announce)

    def advance(self, tokens: Iterable[int | None]) -> None:
        """The step on show is now `decided`: a click on its candidates would land on the next one."""
        self.decided = True
        self.controls.advance(tokens)

    def withdraw(self) -> None:
        """Stop. If its message has not joined the chat it never does, even if the model has accepted it."""
        self._withdrawn = True
        self.controls.stop()

    def generate(self) -> None:
        """In the worker's thread: make the whole reply with the host's model."""
        with contextlib.suppress(Exception):  # `finished` tells of it.
            for _ in self.events(self._host.model):
                pass

    def events(self, model: Model | None) -> Generator[Event | Progress, None, None]:
        """In the worker's thread: make the reply an event at a time, so that other work can come in between."""
        post, controls, failure = self._mailbox.post, self.controls, None
        try:
            controls.interrupt.check()
            if model is None:
                raise TokenglassError("The model is not loaded, so nothing was sent.")
            # Changes that do not fit this model are refused here, before the message joins the chat.
            changed = model.under(self.plan.changes, controls.interrupt, for_reply=True)
            if self.plan.read:
                # The real model takes any notes, since later replies reuse them.
                self.plan.read(model, controls.interrupt, self._report_reading)
            request = replace(self.plan.prepare(changed), changes=self.plan.changes)
            controls.force_first(request.forced)
            post(partial(self._start, model.info, request))
            for event in self.plan.generate(model, request, controls.decide, controls.interrupt, self._report):
                self._report(event)
                yield event
        except Cancelled:  # Stopped before it began, so nothing was sent.
            pass
        except Exception as error:
            failure = error
            raise
        finally:  # The owner must hear that the run is over, whatever ended it.
            post(partial(self._finish, failure))

    def _report_reading(self, progress: Progress) -> None:
        """It is called between tokens, so the panels are served during a long summary as they are during a reply."""
        self._report(progress)
        self._host.worker.rest(0)

    def _report(self, event: Event | Progress) -> None:
        self._mailbox.post(partial(self._take, event), batched=True)

    # The rest runs in the owner's thread.

    def _start(self, model: ModelInfo, request: Request) -> None:
        if self._withdrawn:
            return
        self.prefill = None
        self.request, self.node = request, self.plan.attach(model, request) if self.plan.attach else None
        self.started.emit()

    def _take(self, event: Event | Progress) -> None:
        self.prefill, self.waiting, self._changed = event if isinstance(event, Progress) else None, False, True
        if self.node and self.node.reply and not isinstance(event, Progress):
            if isinstance(event, Step):
                self._keep_logits(self.node.reply.length, event)
                self.node.reply.note_changes(event.changes)
            elif isinstance(event, Ending) and self.node.reply.ids:  # A change made in a last pause chose no token.
                self.node.reply.note_changes(self.node.reply.changes_at(self.node.reply.length - 1))
            self.node.apply(event)
        self.received.emit(event)

    def _keep_logits(self, position: int, step: Step) -> None:
        if step.record.odds.entropy > self._least_certain[0]:
            self._least_certain = (step.record.odds.entropy, position)
        kept = self._least_certain[1]
        self.logits = {kept: self.logits.get(kept, step.logits), position: step.logits}

    def _wait(self, index: int, logits: Logits, changes: Changes) -> None:
        if self.node and self.node.reply:
            self.node.reply.note_changes(changes)
            self.logits[len(self.node.reply.prompt.ids) + index] = logits
        self.waiting, self.decided, self._changed = True, False, True

    def _announce(self) -> None:
        if self._changed:
            self._changed = False
            self.advanced.emit()

    def _finish(self, error: Exception | None) -> None:
        self._mailbox.delivered.disconnect(self._announce)
        self.prefill, self.waiting = None, False
        self.finished.emit(error)
