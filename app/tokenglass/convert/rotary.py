"""The rotary position encoding, which turns pairs of numbers in each query and key by an angle."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokenglass.convert.options import Options

Floats = NDArray[np.float32]

KINDS = ("default", "linear", "llama3", "longrope")


@dataclass(frozen=True)
class Rotary:
    """A rotary position encoding.

    `frequencies` has each pair's angle per position. `gain` lengthens the pairs as they turn.

    `reach` is the number of positions that these frequencies hold for, if the model has others beyond it.
    """

    frequencies: tuple[float, ...]
    gain: float = 1.0
    reach: int | None = None

    def tables(self, positions: range) -> tuple[Floats, Floats]:
        """Cosines and sines, `[positions, pairs]`. The angles are rounded to float32, as they were in training."""
        angles = np.outer(np.array(positions, np.float32), np.array(self.frequencies, np.float32))
        return np.cos(angles) * np.float32(self.gain), np.sin(angles) * np.float32(self.gain)

    def turn(self, vectors: Floats, positions: range) -> Floats:
        """`[..., positions, head_size]`. The numbers after the last pair stay as they are."""
        cos, sin = self.tables(positions)
        pairs = len(self.frequencies)
        first, second, rest = np.split(vectors, [pairs, 2 * pairs], axis=-1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin, rest], axis=-1)


def read_rotary(options: Options, size: int) -> Rotary:
    """`size` is how many of a head's numbers are turned."""
    kind = options.choice("rope_type", KINDS)
    frequencies = 1 / options.number("rope_theta") ** (np.arange(0, size, 2) / size)
    if kind == "default":
        return Rotary(tuple(frequencies.tolist()))
    if kind == "linear":
        return Rotary(tuple((frequencies / options.number("factor")).tolist()))
    longest = options.whole("max_position_embeddings")
    original = options.whole("original_max_position_embeddings", longest, least=2)
    if kind == "llama3":
        # Pairs that turn often within the original context keep their speed, and those that turn seldom are slowed.
        seldom, often = options.number("low_freq_factor"), options.number("high_freq_factor")
        turns = frequencies * original / (2 * math.pi)
        kept = np.clip((turns - seldom) / max(often - seldom, 1e-30), 0, 1)
        return Rotary(tuple((frequencies * (kept + (1 - kept) / options.number("factor"))).tolist()))
    # Past the original context longrope changes every frequency, which would make the whole cache wrong.
    stretch = max(options.number("factor", longest / original), 1)
    gain = options.number("attention_factor", math.sqrt(1 + math.log(stretch) / math.log(original)))
    return Rotary(tuple((frequencies / options.numbers("short_factor", size // 2)).tolist()), gain, original)
