"""The generation loop: forward, distribution, sample, append, stop."""

from collections.abc import Callable, Generator, Sequence, Set
from dataclasses import dataclass
from typing import Literal

from tokenglass.engine.constrainer import Constrainer
from tokenglass.engine.decoder import Decoder, Logits
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.loops import LoopDetector
from tokenglass.engine.records import TokenRecord, candidate, summarise
from tokenglass.engine.sampler import Sampling, distribute, draw
from tokenglass.engine.speculation import Speculator
from tokenglass.text.detokenizer import Detokenizer

Reason = Literal["eos", "length", "context", "stopped", "loop", "stop"]
"""Why a reply ended. The user has "stopped" it, whereas "stop" is a stop string."""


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
    constrainer: Constrainer,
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
        distribution = distribute(logits, decision.sampling, context, constrainer.limits())  # The odds.
        token = draw(distribution, seed, index) if decision.token is None else decision.token
        context.append(token)  # The choice becomes input.
        constrainer.add(token)
        text = detokenizer.add(token)

        endings: dict[Reason, object] = {
            "stop": detokenizer.stopped,
            "eos": token in end_tokens,
            "length": len(context) - len(given) == max_tokens,
            "context": len(context) >= decoder.context,
            "loop": loops and decision.token is None and loops.add(token),
        }
        reason = next((reason for reason, reached in endings.items() if reached), None)
        text += detokenizer.flush() if reason else ""
        chosen = candidate(distribution, token, detokenizer.piece(token))
        odds = summarise(distribution, detokenizer.piece, listed)
        yield TokenRecord(chosen, text, odds, forced=decision.token is not None), logits
        if reason:
            return reason
        logits = speculator.step(context, stop)  # The tokens before the new one are in the cache.
