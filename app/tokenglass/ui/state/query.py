"""A panel's line to the model: it asks for what it should show, and repaints when the answer comes."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, TokenglassError, explain
from tokenglass.model.access import ModelAccess, ModelBusy
from tokenglass.model.loaded import ModelInfo, other_author
from tokenglass.progress import Progress
from tokenglass.ui.state.session import Session

T = TypeVar("T")

_REMOVED = "This needs the model’s files, which were removed after it was loaded. Install it again under Models."


class ModelQuery(QObject, Generic[T]):
    """Holds the answer to one query. A new query interrupts the old one, as do a new reply and Stop.

    While there is no answer, `status` says why, and `failed` tells a refusal from a wait.
    """

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.status, self.failed = "", False
        self._key: Hashable = None
        self._answer: T | None = None
        self._deferred = self._closed = False
        self._interrupt = Interrupt()
        session.starting.connect(self._give_way)
        session.stopping.connect(self._give_way)
        session.run_changed.connect(self._retry)
        session.host.leaving.connect(self.cancel)
        session.host.changed.connect(self.changed.emit)
        session.closing.connect(self._close)

    @property
    def pending(self) -> bool:
        return self._key is not None and self._answer is None and not (self.failed or self._deferred)

    def get(self, key: Hashable, work: Callable[[ModelAccess], T], *, made_by: ModelInfo | None = None) -> T | None:
        """The answer for `key` if it has come. If `key` is new, `work` starts in the model's thread.

        Give `made_by` with token IDs from a reply, since they mean nothing to another model.
        """
        model = self._session.host.model
        if model is None or self._closed:
            self.cancel()
            loading = self._session.host.state == "loading"
            self.status = "The model is loading…" if loading else "The model is not loaded, so this cannot be computed."
        elif made_by and (refusal := other_author(made_by, model)):
            self.cancel()
            self.status = f"{refusal} To look inside, load the model that wrote it, or regenerate it."
        elif key != self._key:
            self.cancel()
            self._key, self.status = key, "Computing…"
            self._ask(ModelAccess(model, self._interrupt, idle=self._session.run is None), work)
        return self._answer

    def cancel(self) -> None:
        self._interrupt.set()
        self._interrupt = Interrupt()
        self._key = self._answer = None
        self.status, self.failed, self._deferred = "", False, False

    def _ask(self, access: ModelAccess, work: Callable[[ModelAccess], T]) -> None:
        worker, interrupt = self._session.host.worker, access.interrupt

        def report(progress: Progress) -> None:
            interrupt.check()
            worker.post(lambda: self._take(interrupt, None, progress), batched=True)

        def attempt() -> tuple[T | None, Exception | None]:
            interrupt.check()
            try:
                with access.model.decoder.reading_files():
                    return work(ModelAccess(access.model, interrupt, report, access.idle)), None
            except Cancelled:
                raise
            except Exception as error:  # It is shown in the panel that asked.
                return None, error if access.model.graph_file.exists() else TokenglassError(_REMOVED)

        worker.ask(self, attempt, lambda outcome: self._take(interrupt, *outcome))

    def _take(self, interrupt: Interrupt, answer: T | None, instead: Progress | Exception | None) -> None:
        if interrupt is self._interrupt:
            self._answer, self._deferred = answer, isinstance(instead, ModelBusy)
            self.failed = isinstance(instead, Exception) and not self._deferred
            self.status = explain(instead) if isinstance(instead, Exception) else f"{instead}…" if instead else ""
            self.changed.emit()
            self._retry()  # The reply that was in the way may have ended meanwhile.

    def _give_way(self) -> None:
        if self.pending:
            self.cancel()
            self.changed.emit()

    def _retry(self) -> None:
        if self._deferred and self._session.run is None:
            self.cancel()
            self.changed.emit()

    def _close(self) -> None:
        self._closed = True
        self.cancel()


class LongQuery(ModelQuery[T]):
    """A query that gives results as they come, and lets other queries in between them. It waits for a running reply."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.latest: T | None = None
        self.stopped = False

    @property
    def pending(self) -> bool:
        return super().pending and not self.stopped

    def follow(self, key: Hashable, steps: Callable[[ModelAccess], Iterator[T]], *, made_by: ModelInfo) -> T | None:
        """As `get`, but gives the latest of the results so far."""
        worker = self._session.host.worker

        def work(access: ModelAccess) -> T:
            if not access.idle:
                raise ModelBusy("This will be computed when the running reply ends.")
            for result in steps(access):
                worker.post(partial(self._take_part, access.interrupt, result))
                worker.rest(0)
                access.interrupt.check()
            return result

        self.get(key, work, made_by=made_by)
        return self.latest

    def stop(self) -> None:
        """End the work, and keep what has come."""
        self._interrupt.set()
        self._interrupt, self.stopped, self.status = Interrupt(), True, "Cancelled."
        self.changed.emit()

    def cancel(self) -> None:
        super().cancel()
        self.latest, self.stopped = None, False

    def _take_part(self, interrupt: Interrupt, result: T) -> None:
        if interrupt is self._interrupt:
            self.latest = result
            self.changed.emit()
