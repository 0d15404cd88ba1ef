"""Ranks passages by their words and their meaning together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.text.reading import Match, Passage

MEANING_SHARE = 0.6


def rank(passages: Sequence[Passage], words: NDArray[Any], meaning: NDArray[Any] | None, count: int) -> list[Match]:
    """The best `count`, best first. The cosines are stretched to run from 0 to 1 before they join the words.

    Equal scores keep the document's order, so a question that matches nothing gets the opening.
    """
    scores = words
    if meaning is not None:
        meaning = meaning.astype(float).clip(-1, 1)  # Rounding can pass the ends, and a stored score may not.
        scores = (1 - MEANING_SHARE) * words + MEANING_SHARE * (meaning - meaning.min()) / (np.ptp(meaning) or 1)
        scores = scores.clip(0, 1)
    return [
        Match(passages[at], at, float(scores[at]), float(words[at]), None if meaning is None else float(meaning[at]))
        for at in np.argsort(-scores, kind="stable")[:count].tolist()
    ]
