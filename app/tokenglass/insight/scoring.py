"""How likely the model finds a given text, token by token, and how two predictions differ."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.decoder import CHUNK, Decoder
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Distribution, leaders, rank_of
from tokenglass.errors import InputError
from tokenglass.text.tokenizer import Tokenizer

Floats = NDArray[np.float64]

# Scripts from here on (Chinese, Japanese and their neighbours in Unicode) put no space between words.
_UNSPACED = "\u2e80"


@dataclass(frozen=True, slots=True)
class Score:
    """A token as the model saw it coming. `log_p` is in nats, and `rank` counts from 1."""

    id: int
    log_p: float
    rank: int

    @property
    def p(self) -> float:
        return math.exp(self.log_p)


@dataclass(frozen=True)
class Continuations:
    """Two texts, which are scored from position `start` on."""

    start: int
    texts: tuple[list[int], list[int]]


@dataclass(frozen=True)
class Forecast:
    """A prompt's likeliest next tokens, and the probability of each after the other prompt."""

    top: tuple[Score, ...]
    p_other: tuple[float, ...]
    entropy: float


@dataclass(frozen=True)
class Contrast:
    """The predictions after two prompts, side by side.

    `overlap` is the probability that two distributions share: 1 less their total variation distance.
    """

    sides: tuple[Forecast, Forecast]
    overlap: float
    vocabulary: int


def log_softmax(logits: NDArray[np.float32]) -> Floats:
    shifted: Floats = logits.astype(np.float64) - logits.max()
    return shifted - math.log(np.exp(shifted).sum())


def score_of(logits: NDArray[np.float32], token: int) -> Score:
    return Score(token, float(log_softmax(logits)[token]), rank_of(logits, token))


def logits_after(decoder: Decoder, positions: range, interrupt: Interrupt) -> Iterator[NDArray[np.float32]]:
    """A `[vocabulary]` row for each cached position. They come in chunks, since a whole context's are gigabytes."""
    for start in positions[::CHUNK]:
        yield from decoder.score(range(start, min(start + CHUNK, positions.stop)), interrupt)


def scores(decoder: Decoder, ids: Sequence[int], start: int, interrupt: Interrupt) -> list[Score]:
    """The tokens from `start` on, which is at least 1. The cache holds `ids`."""
    rows = logits_after(decoder, range(start - 1, len(ids) - 1), interrupt)
    return [score_of(logits, token) for logits, token in zip(rows, ids[start:], strict=True)]


def total(scored: Sequence[Score]) -> float:
    """The log of the whole text's probability. The product itself would soon be too small for a float."""
    return math.fsum(score.log_p for score in scored)


def continuations(tokenizer: Tokenizer, start: str, first: str, second: str) -> Continuations:
    """Each text is encoded whole, as the model would meet it, and a word gets the space before it.

    Where an ending fuses with the start's last token, both are scored from that token, so that they stay comparable.
    """
    if not start.strip():
        raise InputError("Type the start that both continuations follow.")
    for name, ending in (("first", first), ("second", second)):
        if not tokenizer.encode(ending):
            raise InputError(f"Type the {name} continuation.")
    own = tokenizer.encode_raw(start)
    one, other = (tokenizer.encode_raw(_joined(start, ending)) for ending in (first, second))
    shared = min(len(own), len(one) - 1, len(other) - 1)
    shared = next((i for i in range(shared) if not own[i] == one[i] == other[i]), shared)
    if shared < 1:
        raise InputError("The start needs a whole token of its own, since nothing predicts a text's first. Add a word.")
    return Continuations(shared, (one, other))


def contrast(first: NDArray[np.float32], second: NDArray[np.float32], listed: int) -> Contrast:
    """From the logits that follow two prompts."""
    logs = log_softmax(first), log_softmax(second)

    def forecast(logits: NDArray[np.float32], own: Floats, other: Floats) -> Forecast:
        tokens = leaders(logits, listed).tolist()
        top = tuple(Score(token, float(own[token]), rank) for rank, token in enumerate(tokens, 1))
        return Forecast(top, tuple(np.exp(other[tokens]).tolist()), float(-(np.exp(own) * own).sum() / math.log(2)))

    overlap = 1 - float(np.abs(np.exp(logs[0]) - np.exp(logs[1])).sum()) / 2
    return Contrast((forecast(first, *logs), forecast(second, *logs[::-1])), overlap, len(first))


def tally(distribution: Distribution, draws: int, seed: int) -> Counter[int]:
    """How often each token comes up in many draws, to set beside its probability."""
    kept = distribution.kept
    return Counter(np.random.default_rng(seed).choice(kept, draws, p=distribution.p_sampled[kept]).tolist())


def _joined(start: str, ending: str) -> str:
    needs_space = not start[-1].isspace() and ending[0].isalnum() and ending[0] < _UNSPACED
    return start + " " * needs_space + ending
