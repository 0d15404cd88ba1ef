"""Flattens embeddings to three dimensions, for a map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokenglass.errors import InputError
from tokenglass.insight.embeddings import Check, Embeddings, Vectors, unit
from tokenglass.insight.expression import Term, token_term

MAX_POINTS = 500
MAX_CENTRES = 24
"""The most words whose neighbours are added."""

_AXES, _SPARE_AXES, _ROUNDS = 3, 9, 100
_NEIGHBOURS_IN_ALL, _LEAST_NEIGHBOURS = 30, 5


@dataclass(frozen=True)
class Point:
    """A word on the map. `near` is the index of the chosen word that this is a neighbour of."""

    term: Term
    near: int | None = None


@dataclass(frozen=True)
class WordMap:
    """Embeddings flattened to three dimensions.

    `places` is `[points, 3]`, and `kept` the share of the points' variance that is left in it.
    """

    points: tuple[Point, ...]
    places: NDArray[np.float64]
    kept: float
    dimension: int


def word_map(
    embeddings: Embeddings, terms: Sequence[Term], *, neighbours: bool = False, check: Check = lambda: None
) -> WordMap:
    """The vectors are scaled to length 1 first, so that distance on the map goes with the cosine."""
    points = [Point(term) for term in terms]
    if neighbours:
        taken = {token.id for term in terms for token in term.tokens}
        count = max(_NEIGHBOURS_IN_ALL // len(terms), _LEAST_NEIGHBOURS)
        for index, cosines in enumerate(embeddings.cosines(embeddings.vectors(terms), check)):
            found = [neighbour.token.id for neighbour in embeddings.nearest(cosines, count, taken)]
            points += [Point(token_term(embeddings.tokenizer, token), index) for token in found]
            taken.update(found)
    if len({point.term.tokens for point in points}) < 2:
        raise InputError("A map needs at least two different words. Add another, or show the neighbours.")
    places, kept = project(unit(embeddings.vectors([point.term for point in points])), check)
    return WordMap(tuple(points), places, kept, embeddings.dimension)


def project(vectors: Vectors, check: Check = lambda: None) -> tuple[NDArray[np.float64], float]:
    """The first three principal components of `[points, dimension]`, and the share of the variance that they keep.

    They are found by subspace iteration, as a full decomposition would start BLAS threads beside the model's.
    """
    centred = vectors - vectors.mean(axis=0)
    gram = np.vecdot(centred[:, None], centred).astype(np.float64)
    total = float(np.trace(gram))
    places = np.zeros((len(gram), _AXES))
    if total <= 0:
        return places, 1.0
    image = np.random.default_rng(0).standard_normal((min(_AXES + _SPARE_AXES, len(gram)), len(gram)))
    kept = 0.0
    for _ in range(_ROUNDS):
        check()
        basis = np.ascontiguousarray(np.linalg.qr(image.T).Q.T)
        image = np.vecdot(basis[:, None], gram)
        variances, turn = np.linalg.eigh(np.vecdot(image[:, None], basis))
        kept, before = float(variances[-_AXES:].sum()) / total, kept
        if kept - before < 1e-8:
            break
    for axis, (variance, weights) in enumerate(zip(variances[::-1][:_AXES], turn.T[::-1], strict=False)):
        values = np.vecdot(basis.T, weights) * np.sqrt(max(variance, 0))
        # An axis has no sign of its own. Fixing one keeps the map from flipping when a word is added.
        places[:, axis] = values if values[0] <= 0 else -values
    return places, min(kept, 1.0)
