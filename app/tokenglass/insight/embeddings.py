"""The vectors that tokens enter the model as, and which of them point the same way.

Products are taken with `vecdot`, row by row. A matrix product would start BLAS threads, which go on spinning
on the cores that the model needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tokenglass.errors import InputError
from tokenglass.insight.expression import Term, parse_expression
from tokenglass.insight.vocabulary import Token, described
from tokenglass.text.tokenizer import Tokenizer

Vectors = NDArray[np.float32]

LISTED = 10
_CANCELLED_OUT = 1e-4

Check = Callable[[], object]
"""Called now and then during long work, which it can end by raising."""


@dataclass(frozen=True)
class Neighbour:
    token: Token
    cosine: float


@dataclass(frozen=True)
class Neighbourhood:
    """The tokens whose embeddings are nearest to a word or a sum.

    `neighbours` leaves the terms' own tokens out; `inputs` has those, also nearest first.

    `vector` is `[dimension]`. It is a lone token's own, a lone word's mean, or else the sum of unit vectors.
    """

    terms: tuple[Term, ...]
    vector: Vectors
    neighbours: tuple[Neighbour, ...]
    inputs: tuple[Neighbour, ...]
    vocabulary: int


class Embeddings:
    """A model's input embeddings. It keeps none of them in memory."""

    def __init__(self, graph_file: Path, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        # Imported here, because onnx takes time and memory that a launch does not need.
        from tokenglass.library.onnx.embedding_table import open_table

        self._table = open_table(graph_file)
        self.dimension = self._table.dimension
        # Some tables are padded with rows that stand for no token.
        self.size = min(self._table.size, tokenizer.size)

    def vectors(self, terms: Sequence[Term]) -> Vectors:
        """`[terms, dimension]`. A word of several tokens gets the mean of theirs."""
        ids = [token.id for term in terms for token in term.tokens]
        if max(ids) >= self._table.size:
            raise InputError(f"The model has no vector for the ID {max(ids)}.")
        ends = np.cumsum([len(term.tokens) for term in terms])
        return np.array([rows.mean(axis=0) for rows in np.split(self._table.look_up(ids), ends[:-1])])

    def vector(self, terms: Sequence[Term]) -> Vectors:
        vectors = self.vectors(terms)
        if len(terms) == 1 and terms[0].sign > 0:
            return vectors.reshape(-1)
        signs = np.array([[term.sign] for term in terms], np.float32)
        total: Vectors = (signs * unit(vectors)).sum(axis=0)
        if np.linalg.norm(total) < _CANCELLED_OUT:
            raise InputError("These words cancel out. Nothing is left to point in any direction.")
        return total

    def cosines(self, vectors: Vectors, check: Check = lambda: None) -> NDArray[np.float32]:
        """Between each of `[vectors, dimension]` and every token, `[vectors, tokens]`."""
        queries = self._table.mix(unit(vectors))
        cosines = np.empty((len(queries), self._table.size), np.float32)
        for rows, chunk in self._table.chunks():
            check()
            cosines[:, rows] = np.vecdot(queries[:, None], chunk) / _lengths(chunk)
        return np.clip(cosines[:, : self.size], -1, 1)

    def nearest(self, cosines: NDArray[np.float32], count: int, without: set[int]) -> tuple[Neighbour, ...]:
        """The highest of one row of `cosines`."""
        enough = min(count + len(without), len(cosines))
        leading = [int(token) for token in np.argpartition(-cosines, enough - 1)[:enough] if token not in without]
        return self._ranked(cosines, leading)[:count]

    def neighbours(
        self, expression: str | Sequence[Term], count: int = LISTED, check: Check = lambda: None
    ) -> Neighbourhood:
        terms = parse_expression(self.tokenizer, expression) if isinstance(expression, str) else tuple(expression)
        vector = self.vector(terms)
        (cosines,) = self.cosines(vector[None], check)
        own = {token.id for term in terms for token in term.tokens if token.id < self.size}
        return Neighbourhood(terms, vector, self.nearest(cosines, count, own), self._ranked(cosines, [*own]), self.size)

    def _ranked(self, cosines: NDArray[np.float32], ids: list[int]) -> tuple[Neighbour, ...]:
        tokens = described(self.tokenizer, sorted(ids, key=lambda token: (-cosines[token], token)))
        return tuple(Neighbour(token, float(cosines[token.id])) for token in tokens)


def unit(vectors: Vectors) -> Vectors:
    return vectors / _lengths(vectors)[:, None]


def _lengths(vectors: Vectors) -> NDArray[np.float32]:
    """Never zero, so that a row of zeros has a cosine of zero with everything."""
    lengths: NDArray[np.float32] = np.maximum(np.sqrt(np.vecdot(vectors, vectors)), np.float32(1e-20))
    return lengths
