"""What a changed model feeds to the hook points of its graph. `graphs/hook_points.py` adds those points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

POINTS = ("heads", "attention", "feed_forward", "shift")


def input_name(point: str, layer: int) -> str:
    return f"hook.{layer}.{point}"


@dataclass(frozen=True, eq=False)
class Hooks:
    """Factors and shifts for each layer. Ones and zeros leave the model as it is.

    `heads` is `[layers, heads, head_size]`, and multiplies the heads' outputs. `attention` and `feed_forward` are
    `[layers]`, and multiply what those parts add to the residual stream. `shift` is `[layers, hidden]`, and is added
    after the layer at every position but the first, whose state is unlike any other's.
    """

    heads: Floats
    attention: Floats
    feed_forward: Floats
    shift: Floats

    def inputs(self, opening_tokens: int) -> Iterator[tuple[str, Floats]]:
        """For a pass that opens the text with this many tokens, or with 0 for any later pass."""
        for layer, shift in enumerate(self.shift):
            rows = np.tile(shift, (1, opening_tokens if opening_tokens and shift.any() else 1, 1))
            rows[:, : min(opening_tokens, 1)] = 0
            values = (self.heads[layer], self.attention[layer], self.feed_forward[layer])
            for point, value in zip(POINTS, [*(value.reshape(1, 1, -1) for value in values), rows], strict=True):
                yield input_name(point, layer), value
