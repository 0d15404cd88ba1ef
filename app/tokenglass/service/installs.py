"""Downloads and conversions, one after another in a thread of their own, so that the chat goes on meanwhile."""

import threading
from dataclasses import dataclass, field
from functools import partial

from tokenglass.errors import Cancelled, explain
from tokenglass.library import hub_token, store
from tokenglass.model.loading import ModelChoice
from tokenglass.progress import Progress
from tokenglass.service.events import Emitter, Mailbox
from tokenglass.service.worker import Worker


@dataclass(eq=False)
class Install:
    """The download and conversion of one model.

    With no `progress` it is waiting for its turn. One that ends unfinished has a `problem`, or was cancelled.
    """

    choice: ModelChoice
    progress: Progress | None = None
    finished: bool = False
    problem: str = ""
    wants_token: bool = False
    cancelled: threading.Event = field(default_factory=threading.Event)

    @property
    def status(self) -> str:
        if self.progress is None:
            return "Waiting for its turn…"
        return "Checking…" if self.progress.activity == "load" else f"{self.progress}…"


class Installs:
    """The queue of installations. `running` is in the order of their turns, by the model's name."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.changed, self.progressed, self.ended = Emitter[()](), Emitter[()](), Emitter[Install]()
        self.running: dict[str, Install] = {}
        self._worker = Worker("install", mailbox)

    def start(self, choice: ModelChoice) -> None:
        """Download, convert or repair."""
        if choice.source.name not in self.running:
            self.running[choice.source.name] = install = Install(choice)
            self._worker.fetch(partial(self._install, install), lambda _: self._end(install))
            self.changed.emit()

    def cancel(self, name: str) -> None:
        if install := self.running.get(name):
            install.cancelled.set()
            if install is not next(iter(self.running.values())):  # It need not wait for its turn to be over.
                self._end(install)

    def close(self) -> None:
        for install in self.running.values():
            install.cancelled.set()
        self.running.clear()
        self._worker.close()

    def _install(self, install: Install) -> None:
        def report(progress: Progress) -> None:
            if install.cancelled.is_set():
                raise Cancelled
            self._worker.post(partial(self._advance, install, progress), batched=True)

        try:
            report(Progress("load"))
            store.install(install.choice.source, install.choice.precision, report)
            install.finished = True
        except Cancelled:
            pass
        except Exception as error:  # Whatever went wrong, the window offers another try.
            install.problem, install.wants_token = explain(error), hub_token.would_help(error)

    def _advance(self, install: Install, progress: Progress) -> None:
        if progress != install.progress:
            install.progress = progress
            self.progressed.emit()

    def _end(self, install: Install) -> None:
        if self.running.get(install.choice.source.name) is install:
            del self.running[install.choice.source.name]
            self.ended.emit(install)
            self.changed.emit()
