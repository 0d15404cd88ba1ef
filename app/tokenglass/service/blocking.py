"""The service for a front end with no event loop, such as the command line or a notebook.

The model still runs in its own thread. Python handles Ctrl+C only between calls into ONNX Runtime, so the waiting
thread must be free to end a long pass.
"""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from tokenglass.chat.plans import Plan
from tokenglass.chat.turn import Event, Step
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, TokenglassError
from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import Model
from tokenglass.model.loading import ModelChoice
from tokenglass.progress import Progress, Report
from tokenglass.service.controls import Pace
from tokenglass.service.events import Mailbox
from tokenglass.service.model_host import ModelHost
from tokenglass.service.service import Service

T = TypeVar("T")


def serve(choice: ModelChoice, model: Model) -> Service:
    """A service for a model that is loaded already. Close it when it is done."""
    return Service(ModelHost(choice, Mailbox(), model))


class ReplyStream:
    """A reply whose events are fetched one by one. The model keeps one token ahead of its reader, and no more.

    Making it waits until the model has accepted the plan, and raises the refusal if it does not.
    """

    def __init__(self, service: Service, plan: Plan, report: Report) -> None:
        self._mailbox, self._report = service.mailbox, report
        self._events: deque[Event | Progress] = deque()
        self._outcome: list[Exception | None] = []
        self._run = run = service.start(plan, Pace(paused=True))
        self.stop = run.controls.stop
        try:
            run.received.connect(self._events.append)
            run.finished.connect(self._outcome.append)
            run.advance([None])
            while not (run.request or self._outcome):  # A summary takes its notes first.
                self._mailbox.wait(lambda: run.request or self._outcome or self._events)
                while self._events and isinstance(progress := self._events[0], Progress):
                    self._events.popleft()
                    report(progress)
            if not run.request:
                raise self._outcome[0] or Cancelled
        except BaseException:
            self.stop()
            raise
        self.request = run.request

    def events(self) -> Generator[Event, None, None]:
        """Leaving early, or Ctrl+C, stops the reply."""
        try:
            while True:
                self._mailbox.wait(lambda: self._events or self._outcome)
                if not self._events:
                    break
                if isinstance(event := self._events.popleft(), Progress):
                    self._report(event)
                    continue
                yield event
                if isinstance(event, Step):
                    self._run.advance([None])
        finally:
            self.stop()
        if error := self._outcome.pop():
            raise error


def call(service: Service, work: Callable[[ModelAccess], T], report: Report) -> T:
    """Run a query in the model's thread, between two tokens if a reply is running, and wait for its result."""
    host, interrupt, result = service.host, Interrupt(), Future[T]()
    progress: deque[Progress] = deque(maxlen=1)

    def relay(latest: Progress) -> None:
        interrupt.check()
        service.mailbox.post(partial(progress.append, latest))

    def attempt() -> None:
        try:
            if host.model is None:
                raise TokenglassError("The model is not loaded.")
            result.set_result(work(ModelAccess(host.model, interrupt, relay, idle=service.run is None)))
        except Exception as error:  # The caller raises it.
            result.set_exception(error)

    try:
        host.worker.ask(result, attempt, lambda _: None)
        while not result.done():
            service.mailbox.wait(lambda: result.done() or progress)
            if progress:
                report(progress.pop())
    finally:
        interrupt.set()
    return result.result()
