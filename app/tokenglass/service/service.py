"""What every front end drives: one model, and one reply at a time."""

from functools import partial

from tokenglass.chat.conversation import Node
from tokenglass.chat.plans import Plan
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import TokenglassError
from tokenglass.service.controls import Pace
from tokenglass.service.events import Emitter
from tokenglass.service.model_host import ModelHost
from tokenglass.service.requests import RequestQueue
from tokenglass.service.run import Run


class Service:
    """Starts, paces and stops replies. Its methods and events belong to the thread that empties `mailbox`.

    The last of `runs` is the current one. Any others were stopped, and are winding up. Other programs'
    replies are not among them: those wait in `requests`, and give way.
    """

    def __init__(self, host: ModelHost) -> None:
        self.starting, self.stopping = Emitter[()](), Emitter[()]()
        self.changed = Emitter[()]()
        """A reply began or ended, or the pace changed."""
        self.started = Emitter[Run]()
        """The model has accepted a run, and its message is in the chat."""
        self.advanced = Emitter[Run]()
        """A run has moved on: more tokens, more of its prompt read, a pause or its last event."""
        self.finished = Emitter[Run]()
        self.failed = Emitter[Exception]()
        self.host, self.mailbox = host, host.worker.mailbox
        self.pace = Pace()
        self.runs: list[Run] = []
        self.requests = RequestQueue(host)
        self._requested: list[Run] = []
        host.leaving.connect(self.stop)
        self.changed.connect(lambda: host.documents.pause(bool(self.runs)))

    @property
    def run(self) -> Run | None:
        return self.runs[-1] if self.runs else None

    def running(self, node: Node | None) -> Run | None:
        return next((run for run in (*self.runs, *self._requested) if node and run.node is node), None)

    def start(self, plan: Plan, pace: Pace | None = None) -> Run:
        """Stop any reply, and queue this one. It keeps to the service's `pace`, unless it is given its own."""
        if self.host.state not in ("loading", "ready"):
            raise TokenglassError("The model is not ready yet, so nothing was sent. Your text is still here.")
        self.stop()
        self.starting.emit()
        run = Run(self.host, plan, pace or self.pace)
        run.started.connect(partial(self.started.emit, run))
        run.advanced.connect(partial(self.advanced.emit, run))
        run.finished.connect(partial(self._finish, run))
        self.runs.append(run)
        self.host.worker.submit(run.generate)
        self.changed.emit()
        return run

    def run_for_request(self, plan: Plan, interrupt: Interrupt) -> Run:
        """In the worker's thread: a run whose `events` a request takes. Observers follow it as they do any other."""
        run = Run(self.host, plan, Pace())
        run.controls.interrupt = interrupt

        def finish(_: Exception | None) -> None:
            self.advanced.emit(run)
            self._requested.remove(run)
            self.finished.emit(run)

        run.started.connect(partial(self.started.emit, run))
        run.advanced.connect(partial(self.advanced.emit, run))
        run.finished.connect(finish)
        self.mailbox.post(partial(self._requested.append, run))
        return run

    def stop(self) -> None:
        if self.run:
            self.run.controls.stop()
            self.stopping.emit()

    def set_pace(self, *, paused: bool | None = None, slow: bool | None = None) -> None:
        self.pace.paused = self.pace.paused if paused is None else paused
        self.pace.slow = self.pace.slow if slow is None else slow
        self.host.worker.ring()
        self.changed.emit()

    def close(self) -> None:
        """Stop all work, end the threads and free the model."""
        self.stop()
        self.host.close()

    def _finish(self, run: Run, error: Exception | None) -> None:
        self.advanced.emit(run)  # Observers see its last logits while it still counts as running.
        self.runs.remove(run)
        self.finished.emit(run)
        self.changed.emit()
        if error:
            self.failed.emit(error)
