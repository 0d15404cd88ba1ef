"""Ranks passages by their words and their meaning together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.documents.passages import Passage

MEANING_SHARE = 0.6


@dataclass(frozen=True)
class Match:
    """A passage, and how well it fits a question.

    `number` is its place among the passages searched, from 0. `words` is its BM25 score, from 0 to 1, and `meaning`
    its cosine with the question, or None if words alone were used. `score`, from 0 to 1, is what it was ranked by.
    """

    passage: Passage
    number: int
    score: float
    words: float
    meaning: float | None


def rank(passages: Sequence[Passage], words: NDArray[Any], meaning: NDArray[Any] | None, count: int) -> list[Match]:
    """The best `count`, best first. The cosines are stretched to run from 0 to 1 before they join the words.

    Equal scores keep the document's order, so a question that matches nothing gets the opening.
    """
    scores = words
    if meaning is not None:
        scores = (1 - MEANING_SHARE) * words + MEANING_SHARE * (meaning - meaning.min()) / (np.ptp(meaning) or 1)
    return [
        Match(passages[at], at, float(scores[at]), float(words[at]), None if meaning is None else float(meaning[at]))
        for at in np.argsort(-scores, kind="stable")[:count].tolist()
    ]
