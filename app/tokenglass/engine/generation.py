"""The generation loop: forward, distribution, sample, append, stop."""

from collections.abc import Callable, Generator, Sequence, Set
from dataclasses import dataclass
from typing import Literal

from tokenglass.engine.decoder import Decoder, Logits
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.records import LISTED, TokenRecord, candidate, summarise
from tokenglass.engine.sampler import Sampling, distribute, draw
from tokenglass.text.detokenizer import Detokenizer

Reason = Literal["eos", "length", "context", "stopped"]


@dataclass(frozen=True)
class Rules:
    """`sampling` is asked before every token, so a slider moved during a reply counts from the next one."""

    sampling: Callable[[], Sampling]
    seed: int
    end_tokens: Set[int]
    max_tokens: int | None = None
    listed: int = LISTED


def generate(
    decoder: Decoder, detokenizer: Detokenizer, prompt: Sequence[int], logits: Logits, rules: Rules, stop: Interrupt
) -> Generator[tuple[TokenRecord, Logits], None, Reason]:
    """Continue `prompt`, which the decoder has just read and scored as `logits`. Stop raises `Cancelled`."""
    context = list(prompt)
    while True:
        index = len(context) - len(prompt)
        distribution = distribute(logits, rules.sampling(), context)  # The model's odds, and the sampler's.
        token = draw(distribution, rules.seed, index)  # One roll of the dice.
        context.append(token)  # The choice becomes input.

        chosen = candidate(distribution, token, detokenizer.piece(token))
        odds = summarise(distribution, detokenizer.piece, rules.listed)
        yield TokenRecord(chosen, detokenizer.add(token), odds), logits

        if token in rules.end_tokens:
            return "eos"
        if index + 1 == rules.max_tokens:
            return "length"
        if len(context) >= decoder.context:
            return "context"
        logits = decoder.step(token, stop)  # Only the new token runs: the rest is in the cache.
