"""Keeps the indexes of the documents in use, and finds their passages that bear on a question."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tokenglass.documents.document import Document
from tokenglass.documents.embedder import Embedder
from tokenglass.documents.passages import passages_of
from tokenglass.documents.ranking import rank
from tokenglass.documents.words import WordIndex
from tokenglass.folders import data_folder
from tokenglass.library import embedding_model
from tokenglass.text.reading import Match, Passage

# With its text and its vector a passage takes 2.5 KiB, so the documents that are not in use keep 50 MiB at most.
_PASSAGES_KEPT = 20_000
_STEP = 16
_making = threading.Lock()


@dataclass(eq=False)
class Index:
    """A document's passages, and the vectors of as many of them as have been embedded."""

    passages: list[Passage]
    vectors: list[NDArray[np.float32]] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return len(self.vectors) == len(self.passages)


class Retriever:
    """Searches documents by words at once, and by meaning too when all their passages have been embedded.

    One thread may call `embed_next` while another searches. Nothing is written to disk.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._indexes: OrderedDict[Document, Index] = OrderedDict()
        self._words: tuple[list[Index], WordIndex] | None = None
        self._embedder: Embedder | None = None

    def indexes(self, documents: Sequence[Document]) -> list[Index]:
        with self._lock:
            for document in documents:
                if document not in self._indexes:
                    self._indexes[document] = Index(passages_of(document))
                self._indexes.move_to_end(document)
            others = [document for document in self._indexes if document not in documents]
            while sum(len(self._indexes[document].passages) for document in others) > _PASSAGES_KEPT:
                del self._indexes[others.pop(0)]
            return [self._indexes[document] for document in documents]

    def embed_next(self, documents: Sequence[Document]) -> tuple[int, int] | None:
        """Embed a few more passages, and say how many of how many are done. None if all are, or with no model."""
        indexes = self.indexes(documents)
        index = next((index for index in indexes if not index.complete), None)
        if index is None or (embedder := self.embedder()) is None:
            return None
        at = len(index.vectors)
        index.vectors[at:] = embedder.embed_all([passage.text for passage in index.passages[at : at + _STEP]])
        return sum(len(index.vectors) for index in indexes), sum(len(index.passages) for index in indexes)

    def search(self, documents: Sequence[Document], question: str, count: int) -> list[Match]:
        """The best `count` passages of all the documents together, best first."""
        with self._lock:
            indexes = self.indexes(documents)
            passages = [passage for index in indexes for passage in index.passages]
            if not passages:
                return []
            # A word's weight depends on how many of all the passages have it, so the documents share one table.
            if self._words is None or self._words[0] != indexes:
                self._words = indexes, WordIndex([passage.text for passage in passages])
            words, meaning = self._words[1].scores(question), None
        if self._embedder and question.strip() and all(index.complete for index in indexes):
            meaning = np.stack([vector for index in indexes for vector in index.vectors]) @ self._embedder.embed(
                question
            )
        return rank(passages, words, meaning, count)

    def embedder(self) -> Embedder | None:
        """The embedding model, or None if it is not installed."""
        if self._embedder is None and (folder := embedding_model.location()):
            self._embedder = Embedder(folder)
        return self._embedder


def shared_retriever() -> Retriever:
    """The one that every chat uses, so that a document is indexed once however often it is attached."""
    with _making:
        return _retriever_of(data_folder())


@lru_cache(1)
def _retriever_of(home: Path) -> Retriever:
    return Retriever()
