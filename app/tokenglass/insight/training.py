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
class Stage:
    """The text after some merges: each word's `pieces`, and the commonest `pairs` of them with their counts.

    The first pair is the next merge, if there is a next stage.
    """

    pieces: Mapping[str, tuple[str, ...]]
    pairs: tuple[tuple[Pair, int], ...]
    tokens: int
    vocabulary: int


@dataclass(frozen=True)
class Training:
    """`words` join to the text. The first stage is its characters, and each later one follows one merge."""

    words: tuple[str, ...]
    stages: tuple[Stage, ...]

    @property
    def exhausted(self) -> bool:
        """Whether it ended because no pair occurs twice, and not at MAX_MERGES."""
        return not _repeats(self.stages[-1])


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
    stages = [_stage({word: tuple(word) for word in uses}, uses, len(vocabulary))]
    while len(stages) <= MAX_MERGES and _repeats(stages[-1]):
        check()
        pair = stages[-1].pairs[0][0]
        vocabulary.add(made := "".join(pair))
        pieces = {word: _merged(parts, pair) if made in word else parts for word, parts in stages[-1].pieces.items()}
        stages.append(_stage(pieces, uses, len(vocabulary)))
    return Training(words, tuple(stages))


def _repeats(stage: Stage) -> bool:
    return bool(stage.pairs) and stage.pairs[0][1] > 1


def _stage(pieces: dict[str, tuple[str, ...]], uses: Counter[str], vocabulary: int) -> Stage:
    pairs: Counter[Pair] = Counter()
    for word, parts in pieces.items():
        for pair in pairwise(parts):
            pairs[pair] += uses[word]
    tokens = sum(len(parts) * uses[word] for word, parts in pieces.items())
    return Stage(pieces, tuple(pairs.most_common(LISTED_PAIRS)), tokens, vocabulary)


def _merged(parts: tuple[str, ...], pair: Pair) -> tuple[str, ...]:
    merged: list[str] = []
    for part in parts:
        if merged and (merged[-1], part) == pair:
            merged[-1] += part
        else:
            merged.append(part)
    return tuple(merged)
