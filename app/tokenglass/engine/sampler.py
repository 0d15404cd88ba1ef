"""From logits to the distribution that a token is drawn from.

The order is that of transformers: repeat penalty, bias, schema, temperature, top-k, top-p, min-p. Each stage sees the
whole vocabulary, and of two tokens with equal scores the lower ID ranks first.
"""

import math
import random
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tokenglass.errors import InputError

MAX_SEED = 2**63 - 1
RANGES: dict[str, tuple[float, float]] = {
    "temperature": (0, 2),
    "top_p": (0, 1),
    "top_k": (0, 1_000_000),
    "min_p": (0, 1),
    "repeat_penalty": (0.1, 10),
}

Cut = Literal["greedy", "top-k", "top-p", "min-p", "schema"]
Scores = NDArray[np.float32] | NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Sampling:
    """A temperature of 0 is greedy. A top-p of 1, a top-k or min-p of 0 and a repeat penalty of 1 are off."""

    temperature: float = 0.7
    top_p: float = 0.9
    top_k: int = 0
    min_p: float = 0.0
    repeat_penalty: float = 1.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value, (low, high) = getattr(self, field.name), RANGES[field.name]
            whole = field.name == "top_k"
            if (
                isinstance(value, bool)
                or not isinstance(value, int if whole else int | float)
                or not low <= value <= high
            ):
                name, kind = field.name.replace("_", "-"), "a whole number" if whole else "a number"
                raise InputError(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}.")


@dataclass(frozen=True)
class Limits:
    """What a reply's constraints ask of one step: a `bias` for some tokens' scores, and which tokens are `allowed`."""

    bias: Mapping[int, float]
    allowed: NDArray[np.bool_] | None = None


NO_LIMITS = Limits({})


@dataclass(frozen=True)
class Distribution:
    """The arrays are `[vocabulary]`. `cut` is the last stage that removed a token, and `entropy` is the model's."""

    logits: NDArray[np.float32]
    sampling: Sampling
    p_model: NDArray[np.float64]
    p_sampled: NDArray[np.float64]
    kept: NDArray[np.intp]
    cut: Cut | None
    entropy: float
    allowed: NDArray[np.bool_] | None = None


def distribute(
    logits: NDArray[np.float32], sampling: Sampling, context: Sequence[int] = (), limits: Limits = NO_LIMITS
) -> Distribution:
    """The whole distribution. The repeat penalty applies to every token in `context`, the prompt included."""
    # This runs between the model's passes, so it makes few copies of the vocabulary.
    scores = np.subtract(logits, logits.max(), dtype=np.float64)
    p_model = np.exp(scores)
    total = p_model.sum()
    p_model *= 1 / total
    entropy = max(0.0, (math.log(total) - float(np.einsum("i,i", p_model, scores))) / math.log(2))

    adjusted = _adjusted(logits, sampling.repeat_penalty, context, limits.bias)
    if limits.allowed is None:
        kept, weights, cut = _survivors(adjusted, sampling)
    else:
        allowed = np.flatnonzero(limits.allowed)
        kept, weights, cut = _survivors(adjusted[allowed], sampling)
        kept, cut = allowed[kept], "schema" if len(kept) == len(allowed) < len(logits) else cut
    p_sampled = np.zeros(len(p_model))
    p_sampled[kept] = weights / weights.sum()
    return Distribution(logits, sampling, p_model, p_sampled, kept, cut, entropy, limits.allowed)


def _adjusted(
    logits: NDArray[np.float32], repeat_penalty: float, context: Sequence[int], bias: Mapping[int, float]
) -> Scores:
    penalised = repeat_penalty != 1 and len(context)
    if not (penalised or bias):
        return logits
    scores = logits.astype(np.float64)
    if penalised:
        seen = np.unique(context)
        scores[seen] *= np.where(scores[seen] < 0, repeat_penalty, 1 / repeat_penalty)
    scores[list(bias)] += list(bias.values())
    return scores


def _survivors(scores: Scores, sampling: Sampling) -> tuple[NDArray[np.intp], NDArray[np.float64], Cut | None]:
    """The indices that pass every cut, ascending, with their weights relative to the likeliest token's."""
    if sampling.temperature == 0:
        return np.array([scores.argmax()]), np.ones(1), "greedy"
    weights = np.subtract(scores, scores.max(), dtype=np.float64)
    with np.errstate(over="ignore"):  # A tiny temperature sends the losers to minus infinity, which is right.
        weights /= sampling.temperature
        np.exp(weights, out=weights)
    kept = _indices(1 << len(scores).bit_length())[: len(scores)]
    cut: Cut | None = None
    if 0 < sampling.top_k < len(kept):
        kept, cut = largest(scores, sampling.top_k), "top-k"
        weights = weights[kept]
    if sampling.top_p < 1 and len(nucleus := _nucleus(weights, sampling.top_p)) < len(kept):
        kept, weights, cut = kept[nucleus], weights[nucleus], "top-p"
    if sampling.min_p and not (enough := weights >= sampling.min_p).all():
        kept, weights, cut = kept[enough], weights[enough], "min-p"
    return kept, weights, cut


@cache
def _indices(count: int) -> NDArray[np.intp]:
    indices = np.arange(count)
    indices.flags.writeable = False
    return indices


def _nucleus(weights: NDArray[np.float64], top_p: float) -> NDArray[np.intp]:
    """The fewest leading tokens whose share of the weight reaches `top_p`."""
    total = weights.sum()
    # Tokens this light hold less than 1 - top_p even all together. None can be in the nucleus, so none is sorted.
    contenders = np.flatnonzero(weights >= 0.5 * (1 - top_p) * total / len(weights))
    running = np.cumsum(np.sort(weights[contenders])[::-1])
    return contenders[largest(weights[contenders], int(np.searchsorted(running, top_p * total)) + 1)]


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """Along the last axis. It stays in float32, for arrays of millions of numbers."""
    weights: NDArray[np.float32] = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def largest(values: Scores, count: int) -> NDArray[np.intp]:
    """The indices of the `count` largest values, ascending. A tie goes to the lower index."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    # Each of `count` parts has a value as large as the least of their maxima, so nothing below that need be looked at.
    parts = values[: len(values) // count * count].reshape(count, -1)
    contenders = np.flatnonzero(values >= parts.max(axis=1).min())
    values = values[contenders]
    threshold = np.partition(values, -count)[-count]
    chosen = values > threshold
    chosen[np.flatnonzero(values == threshold)[: count - np.count_nonzero(chosen)]] = True
    return contenders[np.flatnonzero(chosen)]


def leaders(logits: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """The likeliest tokens, in order. A tie goes to the lower ID."""
    tokens = largest(logits, count)
    return tokens[np.argsort(-logits[tokens], kind="stable")]


def rank_of(logits: NDArray[np.float32], token: int) -> int:
    """From 1, in the order of `leaders`."""
    return int(np.count_nonzero(logits > logits[token]) + np.count_nonzero(logits[:token] == logits[token])) + 1


def draw(distribution: Distribution, seed: int, index: int) -> int:
    """The token at `index` of a reply. Its random number depends on nothing but the seed and that index."""
    running = np.cumsum(distribution.p_sampled[distribution.kept])
    point = random.Random(f"{seed}:{index}").random() * running[-1]
    return int(distribution.kept[np.searchsorted(running, point, side="right")])


def new_seed() -> int:
    """Short enough to read off the screen and type again."""
    return secrets.randbelow(1_000_000)
