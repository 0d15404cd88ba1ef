"""Figures about what a model cannot do, and what its context costs."""

import math
from itertools import cycle, islice, pairwise
from typing import Literal, TypedDict

from tokenglass.insight import scoring
from tokenglass.insight.cost import cache_bytes, measure
from tokenglass.progress import size_text
from tokenglass.ui.tour.figures.example import Example, Plots, Series, Text

_MULTIPLES = (1, 2, 3, 4)


class Truth(TypedDict):
    true: float
    false: float
    control_true: float
    control_false: float
    likelier: Literal["true", "false"]


def truth(example: Example, start: Text, true: Text, false: Text, control: Text) -> Truth:
    """Two endings of `start`, and the same two after the `control` start."""
    right, wrong, control_right, control_wrong = (
        math.exp(scoring.total(ending)) for text in (start, control) for ending in example.endings(text, true, false)
    )
    return Truth(
        true=right,
        false=wrong,
        control_true=control_right,
        control_false=control_wrong,
        likelier="true" if right > wrong else "false",
    )


class Cost(TypedDict):
    short_time: str
    long_time: str
    trend: Literal["rising", "uneven"]
    long: int
    context: int
    full_cache: str
    plots: Plots


def cost(example: Example) -> Cost:
    # A step costs the same whatever the tokens are, so the chat is simply repeated until the small cache is full.
    access = example.access
    length, context = access.model.decoder.scratch.context - 1, access.model.info.context
    decoder = access.scratch(list(islice(cycle(example.reply.prompt.ids), length)))
    costs = measure(decoder, access.interrupt)
    lengths = [one.length for one in costs]
    times = Series("Time per token, ms", "seconds_per_token", [one.seconds for one in costs], 1000)
    return Cost(
        short_time=f"{costs[0].seconds * 1000:,.1f}\xa0ms",
        long_time=f"{costs[-1].seconds * 1000:,.1f}\xa0ms",
        trend="rising" if all(a.seconds < b.seconds for a, b in pairwise(costs)) else "uneven",
        long=lengths[-1],
        context=context,
        full_cache=size_text(cache_bytes(decoder, context)).replace(" ", "\xa0"),
        plots=Plots(lengths, (times, _cache(example, lengths))),
    )


class Square(TypedDict):
    tokens: int
    pairs: int
    growth: str
    plots: Plots


def square(example: Example) -> Square:
    """The pairs of tokens that one head compares, in the layer that sees farthest. The cache is the control."""
    layers = set(example.architecture.attention)
    lengths = [(example.reply.length - 1) * multiple for multiple in _MULTIPLES]  # The last token has not been read.
    pairs = [max(sum(at + 1 - layer.first_seen(at) for at in range(length)) for layer in layers) for length in lengths]
    sizes = _cache(example, lengths).values
    growth = (
        Series("Growth of the pairs", "pairs", pairs, 1 / pairs[0]),
        Series("Control: the cache", "cache_bytes", sizes, 1 / sizes[0]),
    )
    return Square(
        tokens=lengths[0],
        pairs=pairs[0],
        growth=f"{pairs[1] / pairs[0]:.1f}",
        plots=Plots(lengths, growth, together=True),
    )


def _cache(example: Example, lengths: list[int]) -> Series:
    sizes = [cache_bytes(example.access.model.decoder, length) for length in lengths]
    return Series("Cache, MiB", "cache_bytes", sizes, 2**-20)
