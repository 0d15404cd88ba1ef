"""Notices a reply that repeats itself without end."""

import numpy as np

LONGEST_PERIOD = 1024
# A chorus comes a few times, and a table's rows differ somewhere. A loop is exact, and both long and frequent.
LEAST_REPEATS, LEAST_TOKENS = 6, 400

_PERIODS = np.arange(1, LONGEST_PERIOD + 1)
_NEEDED = np.maximum(LEAST_REPEATS * _PERIODS, LEAST_TOKENS) - _PERIODS


class LoopDetector:
    """Notices a loop. For each period, it counts how many tokens in a row have equalled the one that far back."""

    def __init__(self) -> None:
        self._recent = np.full(LONGEST_PERIOD, -1)  # The newest first.
        self._matched = np.zeros(LONGEST_PERIOD, np.int64)

    def add(self, token: int) -> bool:
        """Whether the tokens so far end in a loop."""
        self._matched = np.where(self._recent == token, self._matched + 1, 0)
        self._recent = np.concatenate(([token], self._recent[:-1]))
        return bool((self._matched >= _NEEDED).any())
