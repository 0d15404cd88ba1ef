"""The model in use: offered, loaded in the worker's thread, and exchanged for another."""

import contextlib
import ctypes
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from tokenglass.engine.placement import DeviceError
from tokenglass.errors import Cancelled, DamagedModelError, explain
from tokenglass.library import fit, store
from tokenglass.model.loaded import Model
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import Progress
from tokenglass.service.documents import Documents
from tokenglass.service.events import Emitter, Mailbox
from tokenglass.service.installs import Install, Installs
from tokenglass.service.worker import Worker

State = Literal["loading", "missing", "installing", "ready", "damaged", "failed"]


@dataclass(frozen=True)
class Outcome:
    """How loading `choice` ended. With a model that is ready, `problem` says why it is not on the device asked for."""

    choice: ModelChoice
    state: State
    problem: str = ""


class ModelHost:
    """Holds the model and its thread, `worker`. Any thread may use the tokenizer; only the worker, the decoder.

    It starts to load `choice`, unless that is given as `loaded`. During a switch there is no `model`, as at launch, so
    nothing can mix the old one's data with the new one's.
    """

    def __init__(self, choice: ModelChoice, mailbox: Mailbox, loaded: Model | None = None) -> None:
        self.changed = Emitter[()]()
        self.leaving = Emitter[()]()
        """The model is about to go. Stop using it, and let go of whatever came from it."""
        self.refused = Emitter[Outcome]()
        """A switch failed, and the model from before is back."""
        self.choice = choice
        self.worker, self.installs = Worker("model", mailbox), Installs(mailbox)
        self.documents = Documents(mailbox)
        self._model = loaded
        self.state: State = "ready"
        self.problem = ""
        self._set_aside: Model | None = None
        self._spare: Model | None = None
        self._cancel = threading.Event()
        self._closed = False
        self.installs.changed.connect(self._follow_install)
        self.installs.ended.connect(self._installed)
        if not loaded:
            self._load(choice, partial(self._open_anywhere, choice))

    @property
    def model(self) -> Model | None:
        return self._model

    @property
    def installing(self) -> Install | None:
        """The installation of the chosen model."""
        install = self.installs.running.get(self.choice.source.name)
        return install if install and install.choice.precision == self.choice.precision else None

    @property
    def device_note(self) -> str:
        """Why the loaded model is not on a GPU, if there was one to be had."""
        return (self.problem or self.model.decoder.placement.note) if self.model else ""

    def install(self) -> None:
        """Download, convert or repair the chosen model, then load it."""
        if self.state not in ("loading", "installing", "ready"):
            self.installs.start(self.choice)

    def switch(self, choice: ModelChoice) -> None:
        """Load an installed model in the place of the present one, which stays if that fails."""
        if self.state == "loading":
            return
        if self.state != "ready":
            self._load(choice, partial(self._open_anywhere, choice))
            return
        before = Outcome(self.choice, "ready", self.problem)
        self._leave()
        self._spare, self._model = self.model, None
        self._load(choice, partial(self._exchange, choice, before))

    def release_for(self, remove: Callable[[], bool], instead: ModelChoice) -> None:
        """Free the model's files for `remove`, which runs in the worker. If that fails, the model is loaded again."""
        before = self.choice

        def work() -> Outcome:
            self.worker.drop_queries()
            return self._open_anywhere(instead if remove() else before)

        self._leave()
        self._model = None
        self._load(instead, work)

    def use_temporary_cache(self) -> None:
        """Set the cache aside until `restore_cache`, since a long chat takes many seconds to read again."""
        if (model := self._model) and not self._set_aside:
            self._set_aside, self._model = model, replace(model, decoder=model.decoder.twin(model.decoder.context))

    def restore_cache(self) -> None:
        self._model, self._set_aside = self._set_aside or self._model, None

    def cancel(self) -> None:
        self._cancel.set()
        if self.state == "installing":
            self.installs.cancel(self.choice.source.name)

    def close(self) -> None:
        self._closed = True
        self._cancel.set()
        self.installs.close()
        self.documents.close()
        self.worker.close()
        self._model = self._spare = self._set_aside = None
        trim_heap()

    def _leave(self) -> None:
        self.leaving.emit()
        self.restore_cache()

    def _load(self, choice: ModelChoice, work: Callable[[], Outcome]) -> None:
        self._cancel.clear()
        self._enter(Outcome(choice, "loading"))
        self.worker.fetch(work, self._enter)
        self.worker.submit(trim_heap)

    def _enter(self, outcome: Outcome) -> None:
        self.choice, self.state, self.problem = outcome.choice, outcome.state, outcome.problem
        if self.state not in ("loading", "ready") and self.installing:
            self.state, self.problem = "installing", ""
        self.changed.emit()

    def _follow_install(self) -> None:
        if self.installing and self.state in ("missing", "damaged", "failed"):
            self._enter(Outcome(self.choice, "installing"))

    def _installed(self, install: Install) -> None:
        """With no model to chat with, the first that arrives is loaded. So is one that replaces the loaded copy."""
        new, old = install.choice, self.choice
        renewed = (new.source.name, new.precision) == (old.source.name, old.precision) and new.source != old.source
        if self.state == "loading" or (self.state == "ready" and not renewed):
            return
        if install.finished:
            self.switch(replace(self.choice, source=install.choice.source, precision=install.choice.precision))
        elif self.state == "installing" and not self.installing:
            self._enter(Outcome(self.choice, "failed" if install.problem else "missing", install.problem))

    # The rest runs in the worker's thread.

    def _open(self, choice: ModelChoice, *, or_cpu: bool = False) -> Outcome:
        try:
            if not choice.folder.is_dir():
                return Outcome(choice, "missing")
            if self._spare and not fit.fits_beside(store.examine(choice.source, choice.precision).bytes):
                self._spare = None
                trim_heap()
            self._model = load_model(choice, self._report)
        except Cancelled:
            return Outcome(choice, "failed", "Loading was cancelled.")
        except Exception as error:  # Whatever went wrong, the window stays usable and offers another try.
            if or_cpu and isinstance(error, DeviceError):
                outcome = self._open(replace(choice, device="cpu"))
                return replace(outcome, problem=outcome.problem or explain(error))
            return Outcome(choice, "damaged" if isinstance(error, DamagedModelError) else "failed", explain(error))
        return Outcome(choice, "ready")

    def _open_anywhere(self, choice: ModelChoice) -> Outcome:
        return self._open(choice, or_cpu=True)

    def _exchange(self, choice: ModelChoice, before: Outcome) -> Outcome:
        """The old model waits as a spare, unless memory is too short for both. Then a failure loads it again."""
        self.worker.drop_queries()
        outcome = self._open(choice)
        spare, self._spare = self._spare, None
        if outcome.state == "ready" or self._closed:
            return outcome
        if not self._cancel.is_set():
            gone = f"{choice.source.title} is no longer installed."
            self.worker.post(partial(self.refused.emit, replace(outcome, problem=outcome.problem or gone)))
        self._cancel.clear()
        self._model = spare
        return before if spare else self._open_anywhere(before.choice)

    def _report(self, progress: Progress) -> None:
        if self._cancel.is_set() or self._closed:
            raise Cancelled


def trim_heap() -> None:
    """Give a freed model's memory back to the system. glibc keeps freed blocks that lie below live ones."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # musl has no such call, and needs none.
            ctypes.CDLL(None).malloc_trim(0)
