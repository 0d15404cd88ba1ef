"""What a longer context costs on this machine: the time for one token, and the memory of the cache."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tokenglass.engine.decoder import Decoder
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError

_POINTS, _ROUNDS = 4, 7


@dataclass(frozen=True)
class Cost:
    """A step that reads the last of `length` tokens."""

    length: int
    seconds: float


def measure(decoder: Decoder, interrupt: Interrupt, clock: Callable[[], float] = time.perf_counter) -> list[Cost]:
    """Time real steps at lengths spread over what the cache holds. The cache is left as it was.

    Other programs can only slow a step, so each length keeps its quickest. The lengths take turns, so that a busy
    moment does not fall on one of them alone.
    """
    ids = decoder.ids
    if len(ids) < 2 * _POINTS:
        raise InputError(f"Measuring needs a context of at least {2 * _POINTS} tokens.")
    lengths = [1, *(len(ids) * point // _POINTS for point in range(1, _POINTS + 1))]
    rounds = [[_time_step(decoder, ids, length, interrupt, clock) for length in lengths] for _ in range(_ROUNDS)]
    return [Cost(length, min(times)) for length, times in zip(lengths, zip(*rounds, strict=True), strict=True)]


def cache_bytes(decoder: Decoder, length: int) -> int:
    """The keys and values of this many tokens, in every layer."""
    return length * decoder.cache_bytes_per_token


def _time_step(
    decoder: Decoder, ids: Sequence[int], length: int, interrupt: Interrupt, clock: Callable[[], float]
) -> float:
    with decoder.before(length - 1):
        began = clock()
        decoder.step(ids[length - 1], interrupt)
        return clock() - began
