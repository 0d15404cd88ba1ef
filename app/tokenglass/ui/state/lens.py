"""The loaded model's calibrated lens, for the window: opened or fitted in the background, once a panel needs it."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, Signal

from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, explain
from tokenglass.insight.lens import Lens
from tokenglass.insight.lens_fitting import Fitting, stored_lens
from tokenglass.progress import Progress
from tokenglass.service.model_host import trim_heap
from tokenglass.service.worker import Worker
from tokenglass.ui.state.session import Session

State = Literal["unknown", "opening", "fitting", "ready", "cancelled", "failed"]


class LensSource(QObject):
    """Holds the `lens` once it is ready. `problem` says why a fit failed, or why its result could not be saved.

    A fit goes on only while it is wanted and no reply is running. Its passes take turns with the panels' queries in the
    model's thread, where a new reply interrupts them. The arithmetic, which cannot be interrupted, has its own thread.
    """

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.state: State = "unknown"
        self.lens: Lens | None = None
        self.progress, self.problem = Progress("fit"), ""
        self._fitting: Fitting | None = None
        self._wanted = False
        self._step: Interrupt | None = None  # Of the job that is under way.
        self._worker: Worker | None = None
        session.starting.connect(self._give_way)
        session.run_changed.connect(self._resume)
        session.host.leaving.connect(self.reset)
        session.closing.connect(self._close)

    @property
    def waits_for_reply(self) -> bool:
        return self.state == "fitting" and self._session.run is not None

    def open(self) -> None:
        """Look for the model's lens, unless that has been done."""
        if self.state == "unknown" and (model := self._session.host.model):
            self.state = "opening"
            self._start(self._own_worker(), lambda _: stored_lens(model) or Fitting(model))

    def want(self, wanted: bool) -> None:
        """Whether a lens that is missing should be fitted now."""
        self._wanted = wanted
        if wanted:
            self._go_on()
        elif self.state == "fitting":
            self._give_way()

    def cancel(self) -> None:
        self._drop("cancelled")

    def reset(self) -> None:
        """Start afresh at the next `open`."""
        self._drop("unknown")

    def _go_on(self) -> None:
        if (fitting := self._fitting) and self._wanted and not (self._step or self._session.run):
            worker = self._session.host.worker if fitting.runs_model else self._own_worker()
            self._start(worker, partial(_advanced, fitting))

    def _start(self, worker: Worker, work: Callable[[Interrupt], Lens | Fitting]) -> None:
        self._step = step = Interrupt()

        def attempt() -> Lens | Fitting | Exception:
            try:
                return work(step)
            except Exception as error:  # It is shown beside the progress, with an offer to try again.
                return error

        worker.fetch(attempt, partial(self._take, step))

    def _take(self, step: Interrupt, outcome: Lens | Fitting | Exception) -> None:
        if step is not self._step:
            return
        self._step = None
        if isinstance(outcome, Lens):
            self.problem = self._fitting.unsaved if self._fitting else ""
            self.state, self.lens, self._fitting = "ready", outcome, None
            self._own_worker().submit(trim_heap)
        elif isinstance(outcome, Fitting):
            self.state, self.progress, self._fitting = "fitting", outcome.progress, outcome
        elif not isinstance(outcome, Cancelled):
            self.state, self.problem, self._fitting = "failed", explain(outcome), None
        self._go_on()
        self.changed.emit()

    def _give_way(self) -> None:
        if self._step:
            self._step.set()

    def _resume(self) -> None:
        if self._fitting:
            self._go_on()
            self.changed.emit()

    def _drop(self, state: State) -> None:
        self._give_way()
        self._step = self._fitting = self.lens = None
        self.state, self.problem = state, ""
        self.changed.emit()

    def _own_worker(self) -> Worker:
        self._worker = self._worker or Worker("lens", self._session.host.worker.mailbox)
        return self._worker

    def _close(self) -> None:
        self.cancel()
        if self._worker:
            self._worker.close()


def _advanced(fitting: Fitting, interrupt: Interrupt) -> Lens | Fitting:
    fitting.advance(interrupt)
    return fitting.lens or fitting
