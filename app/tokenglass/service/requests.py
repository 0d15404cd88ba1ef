"""The queue in which other programs' requests wait for the model."""

import threading
from collections.abc import Generator
from dataclasses import dataclass, replace

from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import TokenglassError
from tokenglass.model.loaded import Model
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported
from tokenglass.service.model_host import ModelHost, trim_heap

MAX_WAITING = 64


class QueueFull(TokenglassError):
    """Too many requests are waiting."""


class Aborted(TokenglassError):
    """A request was ended through no fault of its own, and may be sent again."""


@dataclass(eq=False)
class Task:
    """A request's work. `steps` runs in the model's thread, and yields whenever other work may come in between.

    It deals with its own errors, also with those that are thrown into it.
    """

    client: str
    steps: Generator[object, None, None]
    interrupt: Interrupt
    turn: int = 0


class RequestQueue:
    """Runs one task at a time, in the gaps that the person at the window leaves. Any thread may add or cancel one.

    Clients take turns, so one that sends many requests at once does not keep the others waiting.
    """

    def __init__(self, host: ModelHost) -> None:
        self._host, self._worker = host, host.worker
        self._lock = threading.Lock()
        self._waiting: list[Task] = []
        self._current: Task | None = None
        self._turn = 0
        self._stepping = False
        self._model: Model | None = None
        host.leaving.connect(lambda: self.release("The model was changed in the window. Send the request again."))

    def add(self, task: Task) -> None:
        with self._lock:
            if len(self._waiting) >= MAX_WAITING:
                raise QueueFull(f"{MAX_WAITING} requests are waiting already. Send this one again later.")
            earlier = (one for one in (self._current, *self._waiting) if one and one.client == task.client)
            task.turn = max((one.turn + 1 for one in earlier), default=self._turn)
            self._waiting.append(task)
            if not self._stepping:
                self._stepping = True
                self._worker.meanwhile(self._step)

    def cancel(self, task: Task) -> None:
        task.interrupt.set()
        with self._lock:
            if task in self._waiting:
                self._waiting.remove(task)

    def release(self, reason: str) -> None:
        """End the task that is running, and free the cache and any model that only requests were using."""

        def release() -> None:
            if task := self._current:
                self._advance(task, Aborted(reason))
            self._model = None
            trim_heap()

        self._worker.submit(release)

    def model(self, choice: ModelChoice) -> Model:
        """For a task: that model, with a cache that is kept for requests, so that they never evict the chat's.

        If the window has another one, it is loaded beside that.
        """

        def is_chosen(model: Model | None) -> bool:
            return model is not None and model.info.name.lower() == choice.source.name.lower()

        if not (self._model and is_chosen(self._model)):
            self._model = None
            trim_heap()
            if (own := self._host.model) and is_chosen(own):
                self._model = replace(own, decoder=own.decoder.twin(own.decoder.context))
            else:
                self._model = load_model(choice, unreported)
        return self._model

    def _step(self) -> None:
        with self._lock:
            if not self._current and self._waiting:
                self._current = min(self._waiting, key=lambda task: task.turn)
                self._waiting.remove(self._current)
                self._turn = self._current.turn
            task, self._stepping = self._current, self._current is not None
        if task:
            self._worker.meanwhile(self._step)
            self._advance(task)

    def _advance(self, task: Task, error: Exception | None = None) -> None:
        try:
            task.steps.throw(error) if error else next(task.steps)
        except StopIteration:
            self._current = None
