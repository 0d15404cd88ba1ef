"""The thread in which the window's imports and exports run, one after another."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

from PySide6.QtCore import QObject, Signal

from tokenglass.errors import Cancelled, explain

T = TypeVar("T")
Tick = Callable[[int, float], None]
"""Takes the number of chats that are done and the share of the work. It raises `Cancelled` after a Stop."""

_TICK_SECONDS = 0.1


@dataclass(frozen=True)
class TransferProgress:
    """How far an import or an export has come. `verb` is "Importing" or "Exporting"."""

    verb: str
    chats: int
    share: float


@runtime_checkable
class _Report(Protocol):
    problems: list[str]


class Transfers(QObject):
    """Runs long reads and writes of files apart from the database's thread, which goes on saving and opening chats.

    `post` runs a function in the GUI thread. `progressed` carries a `TransferProgress`, and None at a job's end.
    """

    progressed = Signal(object)
    failed = Signal(str)

    def __init__(self, post: Callable[[Callable[[], object]], None], parent: QObject) -> None:
        super().__init__(parent)
        self._post = post
        self._thread = ThreadPoolExecutor(1, "transfers")
        self._submitted = self._stopped = 0
        self.untold_failures: list[str] = []
        """Those that have not reached the GUI thread. After the window has closed, they never will."""

    def submit(self, verb: str, work: Callable[[Tick], T], done: Callable[[T], object]) -> None:
        self._submitted += 1
        self._thread.submit(self._run, self._submitted, verb, work, done)

    def stop(self) -> None:
        """Stop the running job, and those that wait for it."""
        self._stopped = self._submitted

    def close(self) -> None:
        """Wait for every job."""
        self._thread.shutdown()

    def _run(self, number: int, verb: str, work: Callable[[Tick], T], done: Callable[[T], object]) -> None:
        due = 0.0

        def tick(chats: int, share: float) -> None:
            nonlocal due
            if number <= self._stopped:
                raise Cancelled
            if time.monotonic() >= due:
                due = time.monotonic() + _TICK_SECONDS
                self._post(lambda: self.progressed.emit(TransferProgress(verb, chats, share)))

        try:
            result = work(tick)
        except Cancelled:
            pass
        except Exception as error:
            message = explain(error)
            self._tell([message], lambda: self.failed.emit(message))
        else:
            self._tell(result.problems[:1] if isinstance(result, _Report) else [], lambda: done(result))
        self._post(lambda: self.progressed.emit(None))

    def _tell(self, failures: list[str], tell: Callable[[], object]) -> None:
        def told() -> None:
            del self.untold_failures[: len(failures)]
            tell()

        self.untold_failures.extend(failures)
        self._post(told)
