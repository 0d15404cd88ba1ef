"""Looks for other programs' models in the background, while the model manager is open."""

import threading
from functools import partial

from tokenglass.errors import Cancelled
from tokenglass.library import found, inventory
from tokenglass.library.inventory import Listing
from tokenglass.progress import Progress
from tokenglass.service.events import Emitter, Mailbox
from tokenglass.service.worker import Worker


class ModelSearch:
    """The models that have been found so far, as `listings` by name.

    It has a thread of its own, since a header can take half a second and Tokenglass's own list must not wait.
    """

    def __init__(self, mailbox: Mailbox) -> None:
        self.changed = Emitter[()]()
        self.listings: dict[str, Listing] = {}
        self._unannounced = False
        mailbox.delivered.connect(self._announce)
        self.worker = Worker("search", mailbox)
        self._stopped = threading.Event()
        self._stopped.set()

    @property
    def is_wanted(self) -> bool:
        """Whether it has been started and not stopped, though it may have found all that there is."""
        return not self._stopped.is_set()

    def start(self) -> None:
        self.stop()
        self._stopped = threading.Event()
        self.worker.fetch(partial(self._search, self._stopped), self._finish)

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        self.worker.close()

    def _search(self, stopped: threading.Event) -> list[Listing]:
        def report(_: Progress) -> None:
            if stopped.is_set():
                raise Cancelled

        listings = []
        for model in found.search(found.places(), report):
            listings.append(listing := inventory.listing_of(model))
            self.worker.post(partial(self._add, listing), batched=True)
        return listings

    def _add(self, listing: Listing) -> None:
        self.listings[listing.name], self._unannounced = listing, True

    def _finish(self, listings: list[Listing]) -> None:
        """What an earlier search found may be gone."""
        self.listings = {listing.name: listing for listing in listings}
        self._unannounced = True

    def _announce(self) -> None:
        """Once for a whole batch, since each makes the list again."""
        if self._unannounced:
            self._unannounced = False
            self.changed.emit()
