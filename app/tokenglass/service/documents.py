"""Reads files and indexes long documents, in threads of their own, so that the chat goes on meanwhile."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from tokenglass.documents.document import Document
from tokenglass.documents.retriever import shared_retriever
from tokenglass.errors import Cancelled, explain
from tokenglass.library import embedding_model
from tokenglass.progress import Progress, Report
from tokenglass.service.events import Emitter, Mailbox
from tokenglass.service.worker import Worker

T = TypeVar("T")


class Documents:
    """The work on documents that goes on beside the chat.

    `wanted` are the long ones of the open chat. `progress` is that of their index or of the embedding model's download,
    or None. `lacks_model` says that they can be searched by words only.
    """

    def __init__(self, mailbox: Mailbox) -> None:
        self.changed, self.failed = Emitter[()](), Emitter[str]()
        self.wanted: tuple[Document, ...] = ()
        self.progress: Progress | None = None
        self.lacks_model = self.downloading = False
        self._reader, self._indexer = Worker("read", mailbox), Worker("index", mailbox)
        self._cancelled = threading.Event()
        self._paused = self._busy = self._closed = False

    def read(self, work: Callable[[Report], T], done: Callable[[T | Exception], object]) -> None:
        """Files are read in the order given. `work` must report, so that closing can cancel it."""

        def report(progress: Progress) -> None:
            if self._closed:
                raise Cancelled

        def attempt() -> T | Exception:
            report(Progress("parse"))
            return _outcome(partial(work, report))

        self._reader.fetch(attempt, done)

    def index(self, documents: Sequence[Document]) -> None:
        """These take the place of any that were being indexed, whose vectors so far are kept."""
        if tuple(documents) != self.wanted:
            self.wanted = tuple(documents)
            self._step()

    def pause(self, paused: bool) -> None:
        """A reply needs the cores more."""
        if paused != self._paused:
            self._paused = paused
            self._step()

    def download_model(self) -> None:
        def report(progress: Progress) -> None:
            if self._cancelled.is_set():
                raise Cancelled
            self._indexer.post(partial(self._show, progress), batched=True)

        if not self.downloading:
            self.downloading = True
            self._cancelled.clear()
            self._indexer.fetch(partial(_outcome, partial(embedding_model.install, report)), self._downloaded)
            self._show(Progress("download"))

    def cancel_download(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        self._closed = True
        self._cancelled.set()
        self._reader.close()
        self._indexer.close()

    def _step(self) -> None:
        if self._busy or self._closed or self.downloading:
            return
        if not self.wanted:
            self.lacks_model = False
            self._show(None)
        elif not self._paused:
            self._busy = True
            self._indexer.fetch(partial(_outcome, partial(_embed, self.wanted)), partial(self._stepped, self.wanted))

    def _stepped(self, documents: Sequence[Document], outcome: tuple[Progress | None, bool] | Exception) -> None:
        self._busy = False
        if isinstance(outcome, Exception):
            self.failed.emit(f"Documents are searched by their words alone. {explain(outcome)}")
            outcome = None, False
        progress, self.lacks_model = outcome
        if not self.downloading:
            self._show(progress)
        if progress or documents is not self.wanted:
            self._step()

    def _downloaded(self, outcome: object) -> None:
        self.downloading = False
        if not isinstance(outcome, Exception):
            self.lacks_model = False
        elif not isinstance(outcome, Cancelled):
            self.failed.emit(explain(outcome))
        self._show(None)
        self._step()

    def _show(self, progress: Progress | None) -> None:
        self.progress = progress
        if not self._closed:
            self.changed.emit()


def _embed(documents: Sequence[Document]) -> tuple[Progress | None, bool]:
    """How far the index has come, if that was not the end of it, and whether the model is lacking."""
    counts = shared_retriever().embed_next(documents)
    return Progress("index", *counts) if counts else None, embedding_model.location() is None


def _outcome(work: Callable[[], T]) -> T | Exception:
    try:
        return work()
    except Exception as error:  # Whoever waits must hear that the work is over, whatever ended it.
        return error
