"""The generation loop: forward, distribution, sample, append, stop."""

from collections.abc import Callable, Generator, Sequence, Set
from dataclasses import dataclass
from typing import Literal

from tokenglass.engine.decoder import Decoder, Logits
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.loops import LoopDetector
from tokenglass.engine.records import TokenRecord, candidate, summarise
from tokenglass.engine.sampler import Sampling, distribute, draw
from tokenglass.engine.speculation import Speculator
from tokenglass.text.detokenizer import Detokenizer

Reason = Literal["eos", "length", "context", "stopped", "loop"]


@dataclass(frozen=True)
class Decision:
    """The settings for one token, and the token itself if the user forces one."""

    sampling: Sampling
    token: int | None = None


Decide = Callable[[int, Logits], Decision]
"""Asked before each token, with its index in the reply. So a moved slider counts at once, and a pause can wait here."""


def generate(
    decoder: Decoder,
    detokenizer: Detokenizer,
    given: Sequence[int],
    logits: Logits,
    *,
    decide: Decide,
    stop: Interrupt,
    seed: int,
    first_index: int,
    end_tokens: Set[int],
    max_tokens: int | None,
    listed: int,
    speculate: bool,
    loops: LoopDetector | None = None,
) -> Generator[tuple[TokenRecord, Logits], None, Reason]:
    """Continue the tokens `given`, which the decoder has just read and scored as `logits`. Stop raises `Cancelled`."""
    context, speculator = list(given), Speculator(decoder, enabled=speculate)
    while True:
        index = first_index + len(context) - len(given)
        decision = decide(index, logits)
        distribution = distribute(logits, decision.sampling, context)  # The model's odds, and the sampler's.
        token = draw(distribution, seed, index) if decision.token is None else decision.token
        context.append(token)  # The choice becomes input.

        chosen = candidate(distribution, token, detokenizer.piece(token))
        odds = summarise(distribution, detokenizer.piece, listed)
        yield TokenRecord(chosen, detokenizer.add(token), odds, forced=decision.token is not None), logits

        if token in end_tokens:
            return "eos"
        if len(context) - len(given) == max_tokens:
            return "length"
        if len(context) >= decoder.context:
            return "context"
        if loops and decision.token is None and loops.add(token):
            return "loop"
        logits = speculator.step(context, stop)  # Only the new token runs: the rest is in the cache.
