"""What is kept of each step: a few numbers from the whole distribution."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tokenglass.engine.sampler import Cut, Distribution, Sampling, leaders, rank_of

LISTED = 10


@dataclass(frozen=True, slots=True)
class Candidate:
    """A token as it stood at one step. `piece` is its bytes, and `rank` counts from 1 by the model's probability."""

    id: int
    piece: bytes
    rank: int
    logit: float
    p_model: float
    p_sampled: float


@dataclass(frozen=True, slots=True)
class RuledOut:
    """What a schema ruled out at one step: how many tokens, their probability together, and the listed ones' IDs."""

    count: int
    p_model: float
    listed: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Odds:
    """A distribution in brief: the leading candidates, and what the sampler kept of the whole vocabulary."""

    sampling: Sampling
    top: tuple[Candidate, ...]
    kept: int
    cut: Cut | None
    vocabulary: int
    entropy: float
    ruled_out: RuledOut | None = None


@dataclass(frozen=True, slots=True)
class TokenRecord:
    """One token of a reply. `text` is what it adds to the reply: nothing for an end token or half a character.

    A `forced` token was chosen by the user, not drawn.
    """

    chosen: Candidate
    text: str
    odds: Odds
    forced: bool = False


def candidate(distribution: Distribution, token: int, piece: bytes, rank: int | None = None) -> Candidate:
    logits = distribution.logits
    if rank is None:
        rank = rank_of(logits, token)
    p_model, p_sampled = float(distribution.p_model[token]), float(distribution.p_sampled[token])
    return Candidate(token, piece, rank, float(logits[token]), p_model, p_sampled)


def summarise(distribution: Distribution, piece_of: Callable[[int], bytes], listed: int = LISTED) -> Odds:
    ranked = leaders(distribution.logits, listed).tolist()
    return Odds(
        sampling=distribution.sampling,
        top=tuple(candidate(distribution, token, piece_of(token), rank) for rank, token in enumerate(ranked, 1)),
        kept=len(distribution.kept),
        cut=distribution.cut,
        vocabulary=len(distribution.logits),
        entropy=distribution.entropy,
        ruled_out=_ruled_out(distribution, ranked),
    )


def _ruled_out(distribution: Distribution, listed: list[int]) -> RuledOut | None:
    if (allowed := distribution.allowed) is None:
        return None
    probability = min(float(np.einsum("i,i", distribution.p_model, ~allowed)), 1.0)
    count = len(allowed) - int(np.count_nonzero(allowed))
    return RuledOut(count, probability, tuple(token for token in listed if not allowed[token]))
