"""Finds room for a map's labels, so that none covers another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.int64]

_CELL = 3
_RIGHT, _LEFT = 1, -1
# Where a label may go: on which side of its dot (0 is centred), and how many label heights down. Best first.
_SPOTS = np.array(
    [
        *((side, 0) for side in (_RIGHT, _LEFT)),
        *((0, down) for down in (-0.9, 0.9)),
        *((side, down * far) for far in (0.6, 1.3, 2, 2.7) for down in (-1, 1) for side in (_RIGHT, _LEFT)),
    ]
)
_CLOSE_SPOTS = 4


def place_labels(
    dots: Pixels, widths: Pixels, first: Sequence[int], *, size: tuple[int, int], height: int, radius: int, roam: bool
) -> dict[int, tuple[int, int]]:
    """The top left corner of each label that has room, by the index of its dot in `dots`, which is `[dots, 2]`.

    Labels keep clear of the dots too, except that those in `first` would sooner cover one than go unshown. The
    others choose in the order of their dots, which keeps them from flickering as the map turns. With `roam`,
    labels may stand further off.
    """
    side, down = (_SPOTS if roam else _SPOTS[:_CLOSE_SPOTS]).T
    x, y, width = dots[:, :1], dots[:, 1:], widths[:, None]
    lefts = (x - width / 2 + side * (width / 2 + radius + _CELL * (1 + 2 * np.abs(down)))).astype(np.int64)
    tops = (y + (down - 0.5) * height).astype(np.int64)
    in_view = np.asarray(((dots >= 0) & (dots < size)).all(axis=1))
    fits = in_view[:, None] & (lefts >= 0) & (tops >= 0) & (lefts + width < size[0]) & (tops + height < size[1])
    clear = fits & (_dots_under(dots[in_view], lefts, tops, width, height, size, radius - 1) == 0)

    # A row of cells is one integer with a bit for each cell that a label has taken, which is quick to test.
    taken = [0] * (size[1] // _CELL + 1)
    placed: dict[int, tuple[int, int]] = {}
    choices = [(index, spot) for index in first for usable in (clear, fits) for spot in np.flatnonzero(usable[index])]
    for index, spot in (*choices, *np.argwhere(clear).tolist()):
        if index in placed:
            continue
        left, top = lefts.item(index, spot), tops.item(index, spot)
        mask = (2 << ((left + widths.item(index) - 1) // _CELL)) - (1 << (left // _CELL))
        rows = slice(top // _CELL, (top + height - 1) // _CELL + 1)
        if not any(map(mask.__and__, taken[rows])):
            taken[rows] = map(mask.__or__, taken[rows])
            placed[int(index)] = left, top
    return placed


def _dots_under(
    dots: Pixels, lefts: Pixels, tops: Pixels, width: Pixels, height: int, size: tuple[int, int], margin: int
) -> Pixels:
    """How many dots each box would cover, from a table of how many lie above and to the left of each cell."""
    columns, rows = size[0] // _CELL + 1, size[1] // _CELL + 1
    counts = np.zeros((columns + 1, rows + 1), np.int64)
    np.add.at(counts, tuple(dots.T // _CELL + 1), 1)
    before = counts.cumsum(axis=0).cumsum(axis=1)
    left, right = (np.clip(edge // _CELL, 0, columns) for edge in (lefts - margin, lefts + width + margin + _CELL - 1))
    top, bottom = (np.clip(edge // _CELL, 0, rows) for edge in (tops - 1, tops + height + _CELL))
    under: Pixels = before[right, bottom] - before[left, bottom] - before[right, top] + before[left, top]
    return under
