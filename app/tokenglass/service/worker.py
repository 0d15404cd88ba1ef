"""A background thread with a queue of jobs."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TypeVar

from tokenglass.errors import Cancelled, explain
from tokenglass.service.events import Emitter, Mailbox

Job = Callable[[], object]
T = TypeVar("T")


class Worker:
    """Runs jobs in order in one thread. What they `post` runs in the owner's thread, also in order.

    Beside the queue each asker, such as a panel, can have one query waiting. Its newer query replaces one that has
    not been served, and a long job can serve queries between its own steps. Last come the `meanwhile` jobs, which
    run only when the thread would otherwise wait.
    """

    def __init__(self, name: str, mailbox: Mailbox) -> None:
        self.failed = Emitter[str]()
        self.mailbox, self.post = mailbox, mailbox.post
        self._jobs: deque[Job | None] = deque()
        self._queries: dict[object, Job] = {}
        self._meanwhile: deque[Job] = deque()
        self._bell: SimpleQueue[None] = SimpleQueue()  # Unlike an event, it is safe to ring from a signal's handler.
        self._thread = threading.Thread(target=self._work, name=f"tokenglass-{name}", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)
        self.ring()

    def fetch(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Run `work` in the thread, then `done` with its result in the owner's."""
        self.submit(self._answering(work, done))

    def wait_for(self, job: Job) -> None:
        """Run a job in its turn, and return when it is over."""
        over = threading.Event()
        self.submit(job)
        self.submit(over.set)
        over.wait()

    def ask(self, asker: object, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """As `fetch`, but as a query."""
        self._queries[asker] = self._answering(work, done)
        self.ring()

    def meanwhile(self, job: Job) -> None:
        """Run a short job when there is nothing else to do, which includes while a reply is paused."""
        self._meanwhile.append(job)
        self.ring()

    def ring(self) -> None:
        """Wake the thread from `rest`."""
        self._bell.put(None)

    def close(self) -> None:
        """Finish the queued jobs and deliver their posts. Cancel long ones first."""
        self._jobs.append(None)
        self.ring()
        if threading.current_thread() is not self._thread:  # The garbage collector can close it from any thread.
            self._thread.join()
            self.mailbox.deliver()

    # The rest of the public methods are for jobs, in the worker's thread.

    def drop_queries(self) -> None:
        """Those that are waiting hold on to whatever they were to use."""
        self._queries.clear()

    def rest(self, seconds: float | None) -> None:
        """Serve a query if there is one. Otherwise wait for `ring`, at most this long, or use that time for a job."""
        if self._queries:
            self._run(self._queries.popitem()[1])
            return
        if self._meanwhile and seconds != 0:
            self._run(self._meanwhile.popleft())
            return
        with contextlib.suppress(Empty):
            self._bell.get(timeout=seconds)
            while not self._bell.empty():
                self._bell.get()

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
