"""Alternatives: how the text would go on after each of the leading candidates for one token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tokenglass.engine.decoder import Decoder, Logits
from tokenglass.engine.sampler import leaders
from tokenglass.insight.scoring import Score, score_of
from tokenglass.model.access import ModelAccess

CANDIDATES, LENGTH = 4, 12
_CLOSE_CALL = 0.15  # A runner-up that is this likely gets a side branch.


@dataclass(frozen=True)
class Continuation:
    """A candidate, and then the likeliest token at each step.

    A side branch shares its first `shared` tokens with the candidate's own continuation, and then takes a runner-up.
    """

    tokens: tuple[Score, ...]
    shared: int = 0


def alternatives(
    access: ModelAccess, ids: Sequence[int], candidates: int = CANDIDATES, length: int = LENGTH, also: int | None = None
) -> Iterator[Continuation]:
    """Each candidate's continuation of `ids`, and then their side branches. `also` is a candidate, likely or not."""
    decoder = access.aside(ids, length)
    logits = decoder.prefill(ids, access.interrupt, access.report)
    firsts = dict.fromkeys([*leaders(logits, candidates).tolist(), *([] if also is None else [also])])
    sides = []
    for token in firsts:
        tokens, runners_up = _follow(access, decoder, ids, (score_of(logits, token),), length)
        yield Continuation(tokens)
        at = max(runners_up, key=lambda index: runners_up[index].p, default=0)
        if at and runners_up[at].p >= _CLOSE_CALL:
            sides.append((*tokens[:at], runners_up[at]))
    for start in sides:
        yield Continuation(_follow(access, decoder, ids, start, length)[0], len(start) - 1)


def _follow(
    access: ModelAccess, decoder: Decoder, ids: Sequence[int], tokens: tuple[Score, ...], length: int
) -> tuple[tuple[Score, ...], dict[int, Score]]:
    """`tokens` made up to `length`, and the runner-up of each new one."""
    runners_up = {}
    while len(tokens) < min(length, decoder.context - len(ids)) and tokens[-1].id not in access.model.end_tokens:
        logits: Logits = decoder.prefill([*ids, *(token.id for token in tokens)], access.interrupt)
        best, runners_up[len(tokens)] = (score_of(logits, token) for token in leaders(logits, 2).tolist())
        tokens += (best,)
    return tokens, runners_up
