"""What the model manager lists, and what can be done to it. The disk is read in a thread of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from tokenglass.engine.devices import Device, list_devices, runtime_on
from tokenglass.errors import TokenglassError, explain
from tokenglass.library import added, catalogue, fit, hub_token, inventory, removal, store
from tokenglass.library.appraisal import appraise
from tokenglass.library.inventory import DiskUse, Listing
from tokenglass.library.source import Source, resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.progress import size_text
from tokenglass.service.installs import Install
from tokenglass.service.model_host import ModelHost, Outcome
from tokenglass.service.worker import Worker
from tokenglass.ui.state.model_search import ModelSearch


@dataclass(frozen=True)
class Contents:
    """The catalogue and what Tokenglass has been given, with the room that the computer has for them."""

    listings: list[Listing]
    disk: DiskUse
    memory: fit.Memory
    token_saved: bool = False


@dataclass(frozen=True)
class Fault:
    """Why a model last failed to install or load. A `damaged` copy can be made again."""

    precision: str
    message: str
    damaged: bool = False
    wants_token: bool = False


class ModelLibrary(QObject):
    """The models that the window can offer. `contents` and `devices` are None until they are asked for and come."""

    changed = Signal()
    found = Signal(str)
    """The name of a listing that the user asked to add."""
    removed = Signal(str)
    problem = Signal(str)
    notice = Signal(str)

    def __init__(self, host: ModelHost) -> None:
        super().__init__()
        self._host = host
        self.contents: Contents | None = None
        self.devices: list[Device] | None = None
        self._faults: dict[str, Fault] = {}
        self._typed: list[str] = []
        self._worker = Worker("library", host.worker.mailbox)
        self._search = ModelSearch(host.worker.mailbox)
        self._awaited = ""
        """The name of the model that is to be used as soon as it is installed."""
        for worker in (self._worker, self._search.worker):
            worker.failed.connect(self.problem.emit)
        self._search.changed.connect(self.changed.emit)
        host.leaving.connect(self._stop_awaiting)
        host.refused.connect(self._refused)
        host.installs.ended.connect(self._installed)
        for signal in (host.changed, host.installs.changed):
            signal.connect(self._relist)

    @property
    def listings(self) -> list[Listing]:
        """Those of `contents`, then what the search has found in other programs' folders."""
        listings = {listing.name: listing for listing in self.contents.listings} if self.contents else {}
        for name, other in self._search.listings.items():
            listings[name] = replace(listings[name], program=other.program) if name in listings else other
        return list(listings.values())

    def search(self) -> None:
        """Refresh, and do what is too slow unless the manager is open: search, and read models' headers."""
        self._search.start()
        self.refresh()

    def stop_search(self) -> None:
        self._search.stop()

    def refresh(self) -> None:
        names = [self._host.choice.source.name, *self._host.installs.running, *self._typed]
        device = self._host.model.info.device if self._host.model else self._host.choice.device
        self._worker.ask(self, partial(_list_contents, names, device, appraised=self._search.is_wanted), self._listed)

    def find_devices(self) -> None:
        def found(devices: list[Device]) -> None:
            self.devices = devices
            self.changed.emit()

        self._worker.fetch(list_devices, found)

    def fault(self, listing: Listing, precision: str) -> Fault | None:
        host = self._host
        if host.state in ("damaged", "failed") and self.is_chosen(listing, precision):
            return Fault(precision, host.problem, host.state == "damaged", self.wants_token(listing.name))
        fault = self._faults.get(listing.name)
        return fault if fault and fault.precision == precision else None

    def wants_token(self, name: str) -> bool:
        """Whether this model's last download failed in a way that an access token could mend."""
        return name in self._faults and self._faults[name].wants_token

    def save_token(self, token: str, done: Callable[[str], object]) -> None:
        """`done` is given the problem, which is empty if there was none."""
        self._worker.fetch(partial(_save_token, token), done)
        self.refresh()

    def forget_token(self) -> None:
        self._worker.fetch(hub_token.forget, lambda _: self.refresh())

    def is_chosen(self, listing: Listing, precision: str | None = None) -> bool:
        """Whether the host has this model, or is trying to."""
        choice, source = self._host.choice, listing.source
        if source is None or source.key != choice.source.key or (source.folder and source.name != choice.source.name):
            return False
        if precision in (None, choice.precision):
            return True
        asked, chosen, model = listing.copy(precision or ""), listing.copy(choice.precision), self._host.model
        if listing.in_place:
            return len(listing.copies) == 1 or bool(asked and model and asked.holds == model.info.precision)
        return bool(asked and chosen and asked.folder == chosen.folder)

    def in_use(self, listing: Listing, precision: str) -> bool:
        return self._host.state == "ready" and self.is_chosen(listing, precision)

    def add(self, name: str) -> None:
        """List a folder, a GGUF file, a Hub ID or a catalogue name. Nothing is downloaded or converted yet."""

        def accepted(source: Source) -> None:
            self._typed += [source.name] * (source.folder is None)
            self.refresh()
            self.found.emit(source.name)

        self._worker.fetch(partial(_admit, name), accepted)

    def install(self, listing: Listing, precision: str) -> None:
        self._host.installs.start(self._choose(listing, precision))

    def install_and_use(self, listing: Listing, precision: str) -> None:
        """It is not used if the user has turned to another model meanwhile."""
        self._awaited = listing.name
        self.install(listing, precision)

    def use(self, listing: Listing, precision: str) -> None:
        self._stop_awaiting()
        if not self.in_use(listing, precision):
            self._host.switch(self._choose(listing, precision))

    def remove(self, listing: Listing, precision: str | None) -> None:
        """One precision's copy, or with none the whole model. If that is in use, it is unloaded first."""
        host = self._host
        loaded = listing.deletable(host.choice.precision) if self.is_chosen(listing) else []
        in_use = any(copy in loaded for copy in listing.deletable(precision))
        in_use |= self.is_chosen(listing) and bool(listing.added) and precision is None
        # If its folder has changed since it was loaded, the listing has another key, and the copy is an outdated one.
        in_use |= any(host.model and copy.folder == host.model.folder for copy in listing.deletable(precision))

        def work(worker: Worker) -> bool:
            try:
                freed = removal.remove(listing, precision)
            except Exception as error:  # It belongs in the manager, whichever thread met it.
                worker.post(partial(self.problem.emit, explain(error)))
                return False
            worker.post(partial(self._removed, listing, freed))
            return True

        if in_use:
            host.release_for(partial(work, host.worker), self._successor(listing, precision))
        else:
            self._worker.submit(partial(work, self._worker))

    def close(self) -> None:
        self._search.close()
        self._worker.submit(self._worker.drop_queries)
        self._worker.close()

    def _choose(self, listing: Listing, precision: str) -> ModelChoice:
        """A context that was limited by a flag stays with the model that it was given for."""
        assert listing.source
        self._faults.pop(listing.name, None)
        present = self._host.choice
        context = present.context if self.is_chosen(listing) else None
        return replace(present, source=listing.source, precision=precision, context=context)

    def _successor(self, listing: Listing, precision: str | None) -> ModelChoice:
        """What takes the place of a loaded copy that is removed: another copy, or the default or recommended model."""
        assert self.contents
        doomed = listing.deletable(precision)
        if left := [copy for copy in listing.distinct if copy not in doomed and copy.owner != "user"]:
            return self._choose(listing, left[0].precision)
        others = {each.name: each for each in self.contents.listings}
        default = others[catalogue.default_name()]
        heir = default if default.copies and default.name != listing.name else others[catalogue.recommended_name()]
        assert heir.entry
        kept = [copy.precision for copy in heir.distinct if copy not in doomed]
        return self._choose(heir, kept[0] if kept else heir.entry.precision)

    def _stop_awaiting(self) -> None:
        self._awaited = ""

    def _relist(self) -> None:
        if self.contents:
            self.changed.emit()
            self.refresh()

    def _listed(self, contents: Contents) -> None:
        for listing in contents.listings:
            if listing.name in self._host.installs.running:
                listing.unfinished = 0  # That figure would be out of date at once, and the progress is on show.
        self.contents = contents
        self.changed.emit()

    def _removed(self, listing: Listing, freed: int) -> None:
        self._faults.pop(listing.name, None)
        self._typed = [name for name in self._typed if name.lower() != listing.name.lower()]
        self.refresh()
        self.removed.emit(listing.name)
        self.notice.emit(f"Removed {listing.title}" + f", which freed {size_text(freed)}" * bool(freed) + ".")

    def _installed(self, install: Install) -> None:
        source = install.choice.source
        if install.problem:
            self._faults[source.name] = Fault(install.choice.precision, install.problem, False, install.wants_token)
        else:
            self._faults.pop(source.name, None)
        if install.wants_token:
            self.refresh()  # The token's field says whether one is saved.
        if source.name == self._awaited:
            self._stop_awaiting()
            if install.finished:
                self._host.switch(
                    replace(self._host.choice, source=source, precision=install.choice.precision, context=None)
                )

    def _refused(self, outcome: Outcome) -> None:
        choice = outcome.choice
        self._faults[choice.source.name] = Fault(choice.precision, outcome.problem, outcome.state == "damaged")


def _list_contents(names: list[str], device: str, *, appraised: bool) -> Contents:
    listings = inventory.listings(names)
    for listing in listings:
        if appraised and listing.source and listing.source.folder and not listing.in_place:
            listing.appraisal = appraise(listing.source)
    return Contents(listings, inventory.disk_use(), fit.memory(runtime_on(device)), hub_token.saved() is not None)


def _save_token(token: str) -> str:
    try:
        hub_token.save(token)
    except TokenglassError as error:
        return str(error)
    return ""


def _admit(name: str) -> Source:
    source = resolve(name)
    if source.folder:
        store.examine(source, "int8")
        added.remember(Path(source.name))
    return source
