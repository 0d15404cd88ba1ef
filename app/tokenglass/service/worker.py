"""A background thread, and the way back from it to the window."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from tokenglass.errors import Cancelled, explain

Job = Callable[[], object]
T = TypeVar("T")

# While the window paints, one of the model's threads waits and the others with it. So it paints 10 times a second.
_BATCH_MILLISECONDS = 100
# Most Qt calls let go of the interpreter's lock. While another thread computes, each would wait 5 ms to get it back.
sys.setswitchinterval(0.0002)


class Worker(QObject):
    """Runs jobs in order in one thread. What they `post` runs in the window's thread, also in order.

    Beside the queue each asker, such as a panel, can have one question waiting. Its newer question replaces one
    that has not been served, and a long job can serve questions between its own steps.
    """

    failed = Signal(str)
    delivered = Signal()
    """A batch of posts has run."""
    _posted = Signal(bool)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._jobs: deque[Job | None] = deque()
        self._questions: dict[object, Job] = {}
        self._posts: deque[Job] = deque()
        self._bell = threading.Event()
        self._batch = QTimer(self, singleShot=True, interval=_BATCH_MILLISECONDS)
        self._batch.timeout.connect(self._deliver)
        self._posted.connect(self._schedule, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._work, name=f"tokenglass-{name}", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)
        self.ring()

    def fetch(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Run `work` in the thread, then `done` with its result in the window."""
        self.submit(self._answering(work, done))

    def ask(self, asker: object, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """As `fetch`, but as a question."""
        self._questions[asker] = self._answering(work, done)
        self.ring()

    def ring(self) -> None:
        """Wake the thread from `rest`."""
        self._bell.set()

    def close(self) -> None:
        """Finish the queued jobs and deliver their posts. Cancel long ones first."""
        self._jobs.append(None)
        self.ring()
        self._thread.join()
        self._deliver()

    # The rest of the public methods are for jobs, in the worker's thread.

    def post(self, call: Job, *, batched: bool = False) -> None:
        self._posts.append(call)
        self._posted.emit(batched)

    def drop_questions(self) -> None:
        """Those that are waiting hold on to whatever they were to use."""
        self._questions.clear()

    def rest(self, seconds: float | None) -> None:
        """Serve a question if there is one. Otherwise wait for `ring`, at most this long."""
        if self._questions:
            self._run(self._questions.popitem()[1])
        elif self._bell.wait(seconds):
            self._bell.clear()

    def _answering(self, work: Callable[[], T], done: Callable[[T], object]) -> Job:
        def job() -> None:
            result = work()
            self.post(lambda: done(result))

        return job

    def _work(self) -> None:
        while True:
            if not self._jobs:
                self.rest(None)
            elif job := self._jobs.popleft():
                self._run(job)
                del job  # It may hold a model that is to be freed.
            else:
                return

    def _run(self, job: Job) -> None:
        try:
            job()
        except Cancelled:
            pass
        except Exception as error:  # The thread must outlive any job.
            message = explain(error)
            self.post(lambda: self.failed.emit(message))

    def _schedule(self, batched: bool) -> None:
        if not batched:
            self._deliver()
        elif not self._batch.isActive():
            self._batch.start()

    def _deliver(self) -> None:
        self._batch.stop()
        if self._posts:
            while self._posts:
                self._posts.popleft()()
            self.delivered.emit()
