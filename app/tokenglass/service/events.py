"""How the service tells its observers what happens, in the thread that they live in."""

import contextlib
import sys
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVarTuple

Values = TypeVarTuple("Values")

_POLL_SECONDS = 0.05  # On Windows, Ctrl+C cannot end a wait that has no time limit.


class Emitter(Generic[*Values]):
    """An event that observers connect to. One that raises is reported, and does not keep the rest from hearing."""

    def __init__(self) -> None:
        self._observers: list[Callable[[*Values], object]] = []

    def connect(self, observer: Callable[[*Values], object]) -> None:
        self._observers.append(observer)

    def disconnect(self, observer: Callable[[*Values], object]) -> None:
        self._observers.remove(observer)

    def emit(self, *values: *Values) -> None:
        for observer in list(self._observers):
            try:
                observer(*values)
            except Exception as error:
                sys.excepthook(type(error), error, error.__traceback__)


class Mailbox:
    """Calls that any thread can post, to be run in order by the one thread that owns the service.

    An owner with an event loop gives `notify`, and then calls `deliver`. Any other calls `wait`. `notify` is told
    whether the call may be `batched`, that is, wait a moment for more.
    """

    def __init__(self, notify: Callable[[bool], object] = lambda batched: None) -> None:
        self.delivered = Emitter[()]()
        """A batch of calls has run."""
        self._notify = notify
        self._calls: SimpleQueue[Callable[[], object]] = SimpleQueue()

    def post(self, call: Callable[[], object], *, batched: bool = False) -> None:
        self._calls.put(call)
        self._notify(batched)

    def deliver(self, patience: float = 0) -> None:
        """Run what has been posted. If there is nothing, wait this many seconds for it."""
        with contextlib.suppress(Empty):
            self._calls.get(timeout=patience)()
            while not self._calls.empty():
                self._calls.get()()
            self.delivered.emit()

    def wait(self, done: Callable[[], object]) -> None:
        """Deliver until `done`."""
        while not done():
            self.deliver(_POLL_SECONDS)
