"""The window's model: offered, installed and loaded in the worker's thread."""

import threading
from typing import Literal

from PySide6.QtCore import QObject, Signal

from tokenglass.chat.model import Model, ModelChoice, load_model
from tokenglass.errors import Cancelled, DamagedModelError, explain
from tokenglass.library import store
from tokenglass.progress import Progress
from tokenglass.ui.state.worker import Worker

State = Literal["loading", "missing", "installing", "ready", "damaged", "failed"]


class ModelHost(QObject):
    """The window may use the model's tokenizer and template. Only the worker may use its decoder."""

    changed = Signal()
    progressed = Signal()

    def __init__(self, choice: ModelChoice) -> None:
        super().__init__()
        self.choice = choice
        self.worker = Worker("model")
        self.worker.setParent(self)
        self.model: Model | None = None
        self.state: State = "loading"
        self.progress = Progress("load")
        self.problem = ""
        self._cancel = threading.Event()
        self._start(install=False)

    def install(self) -> None:
        """Download, convert or repair, then load. Nothing else in the window uses the network."""
        if self.state not in ("loading", "installing", "ready"):
            self._start(install=True)

    def cancel(self) -> None:
        self._cancel.set()

    def close(self) -> None:
        self.cancel()
        self.worker.close()
        self.model = None

    def _start(self, *, install: bool) -> None:
        self._cancel.clear()
        self.progress = Progress("load")
        self._enter("installing" if install else "loading")
        self.worker.fetch(lambda: self._prepare(install=install), lambda outcome: self._enter(*outcome))

    def _prepare(self, *, install: bool) -> tuple[State, str]:
        choice = self.choice
        try:
            if install:
                store.install(choice.source, choice.precision, self._report)
            if not choice.folder.is_dir():
                return "missing", ""
            self.model = load_model(choice, self._report)
        except Cancelled:
            return "missing", ""
        except Exception as error:  # Whatever went wrong, the window stays usable and offers another try.
            return "damaged" if isinstance(error, DamagedModelError) else "failed", explain(error)
        return "ready", ""

    def _report(self, progress: Progress) -> None:
        if self._cancel.is_set():
            raise Cancelled
        self.worker.post(lambda: self._advance(progress), batched=True)

    def _advance(self, progress: Progress) -> None:
        if progress != self.progress:
            self.progress = progress
            self.progressed.emit()

    def _enter(self, state: State, problem: str = "") -> None:
        self.state, self.problem = state, problem
        self.changed.emit()
