"""Trains a small byte-pair encoding on a text, keeping every step so that it can be shown."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from tokenglass.errors import InputError
from tokenglass.text.tokenizer import well_formed

MAX_CHARACTERS = 5000
MAX_MERGES = 100
LISTED_PAIRS = 6

Pair = tuple[str, str]

# As in the usual tokenizers, a word takes the space before it, and merges stay within a word.
_WORD = re.compile(r" ?\w+| ?[^\w\s]+|\s+(?!\S)|\s")


@dataclass(frozen=True)
class TrainingState:
    """The text after some merges: each word's `pieces`, and the commonest `pairs` of them with their counts.

    The first pair is the next merge, if there is a next state.
    """

    pieces: Mapping[str, tuple[str, ...]]
    pairs: tuple[tuple[Pair, int], ...]
    tokens: int
    vocabulary: int


@dataclass(frozen=True)
class Training:
    """A byte-pair encoding as it is learned from a text.

    `words` join to the text. The first state is its characters, and each later one follows one merge.
    """

    words: tuple[str, ...]
    states: tuple[TrainingState, ...]

    @property
    def exhausted(self) -> bool:
        """Whether it ended because no pair occurs twice, and not at MAX_MERGES."""
        return not _repeats(self.states[-1])


def train(text: str, check: Callable[[], object] = lambda: None) -> Training:
    """Merge the commonest pair until none occurs twice. Of equal counts, the pair that comes first in the text wins."""
    if not text.strip():
        raise InputError("There is no text to learn from. Type a few sentences.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"This text is too long: it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}."
        )
    text = well_formed(text)
    words = tuple(_WORD.findall(text))
    uses = Counter(words)
    vocabulary = set(text)
    states = [_state({word: tuple(word) for word in uses}, uses, len(vocabulary))]
    while len(states) <= MAX_MERGES and _repeats(states[-1]):
        check()
        pair = states[-1].pairs[0][0]
        vocabulary.add(made := "".join(pair))
        pieces = {word: _merged(parts, pair) if made in word else parts for word, parts in states[-1].pieces.items()}
        states.append(_state(pieces, uses, len(vocabulary)))
    return Training(words, tuple(states))


def _repeats(state: TrainingState) -> bool:
    return bool(state.pairs) and state.pairs[0][1] > 1


def _state(pieces: dict[str, tuple[str, ...]], uses: Counter[str], vocabulary: int) -> TrainingState:
    pairs: Counter[Pair] = Counter()
    for word, parts in pieces.items():
        for pair in pairwise(parts):
            pairs[pair] += uses[word]
    tokens = sum(len(parts) * uses[word] for word, parts in pieces.items())
    return TrainingState(pieces, tuple(pairs.most_common(LISTED_PAIRS)), tokens, vocabulary)


def _merged(parts: tuple[str, ...], pair: Pair) -> tuple[str, ...]:
    merged: list[str] = []
    for part in parts:
        if merged and (merged[-1], part) == pair:
            merged[-1] += part
        else:
            merged.append(part)
    return tuple(merged)
