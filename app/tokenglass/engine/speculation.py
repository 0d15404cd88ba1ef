"""Speculative decoding by look-up: where the text repeats itself, guess that it goes on as it did before.

One pass scores the newest token and the guesses after it, for little more than the price of one. The guesses choose
nothing: the sampler draws each token as ever, and a guess that it happens to draw finds its logits ready.

Whether a token runs alone depends only on the tokens up to it. So no clock, Stop or pause can change the rounding.
"""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from tokenglass.engine.cache import PassSplit
from tokenglass.engine.decoder import Decoder, Logits
from tokenglass.engine.interrupt import Interrupt

# How many tokens are guessed after a match of each length. On the stock graph a guess costs a fifth to a third of a
# step, and replays depend on this table. On the native operators it costs about a tenth, and changes no number.
CAUTIOUS = {3: 2, 4: 3, 5: 3, 6: 3, 7: 3, 8: 7}
BOLD = {2: 3, 3: 7, 4: 7, 5: 15}


class Speculator:
    """Runs the passes of a reply. If it is `enabled`, it scores guesses ahead and keeps those that are drawn."""

    def __init__(self, decoder: Decoder, *, enabled: bool) -> None:
        self._decoder, self._enabled = decoder, enabled and decoder.graph.speculates
        self._counts = BOLD if decoder.kernels.split_independent else CAUTIOUS
        self._ready: deque[tuple[int, Logits]] = deque()

    def step(self, context: Sequence[int], interrupt: Interrupt) -> Logits:
        """The logits that follow `context`, of which the decoder holds all but the last token."""
        token = context[-1]
        if not (self._ready and self._ready[0][0] == token):
            self._ready.clear()
            guesses = guess(context, self._counts) if self._enabled else []
            if not guesses:
                return self._decoder.step(token, interrupt)
            tokens = [token, *guesses][: self._decoder.context - len(context) + 1]
            self._ready.extend(zip(tokens, self._decoder.score_ahead(tokens, interrupt), strict=True))
        self._decoder.accept([token])
        return self._ready.popleft()[1]


def guess(context: Sequence[int], counts: Mapping[int, int]) -> list[int]:
    """What followed the latest of the longest earlier matches for the end of `context`. A miss starts a match anew."""
    tokens = np.array(context)
    ends, length = np.arange(len(tokens) - 1), 0
    while length < max(counts):
        reaching = ends[ends >= length]
        longer = reaching[tokens[reaching - length] == tokens[-1 - length]]
        if not longer.size:
            break
        ends, length = longer, length + 1
    return list(context[ends[-1] + 1 :][: counts[length]]) if length in counts else []


def split_for_branch(decoder: Decoder, context: Sequence[int], *, speculate: bool) -> PassSplit:
    """Reuses what is cached of `context`, and runs its last token as a reply would.

    That gives the very odds that the user branched from.
    """
    cached = decoder.split.stepped().intersection(range(decoder.reusable(context)))
    return PassSplit.of(cached | stepped_in_reply(decoder, context, len(context) - 1, speculate=speculate))


def holds_reply(decoder: Decoder, context: Sequence[int], start: int, given: PassSplit, *, speculate: bool) -> bool:
    """Whether the cache holds `context` just as a reply left it that began at `start`, after the prefill `given`.

    Where the split changes no number, reading it again is as good.
    """
    if decoder.kernels.split_independent:
        return True
    split = PassSplit.of(given.stepped() | stepped_in_reply(decoder, context, start, speculate=speculate))
    return decoder.cached(context, split) == len(context)


def was_prefilled(decoder: Decoder, context: Sequence[int], start: int) -> bool:
    """Whether the reply from `start` on was cached by a later prefill, which rounds a little differently."""
    return not stepped_in_reply(decoder, context, start, speculate=True) <= decoder.split.stepped()


def stepped_in_reply(decoder: Decoder, context: Sequence[int], start: int, *, speculate: bool) -> set[int]:
    """The positions from `start` on that a reply reads in one-token passes: those where it has nothing to guess.

    None count where the kernels give the same numbers either way.
    """
    if decoder.kernels.split_independent:
        return set()
    if not (speculate and decoder.graph.speculates):
        return set(range(start, len(context)))
    first_seen: dict[tuple[int, ...], int] = {}
    endings = (tuple(context[max(end + 1 - min(CAUTIOUS), 0) : end + 1]) for end in range(len(context)))
    return {end for end, ending in enumerate(endings) if first_seen.setdefault(ending, end) == end >= start}
