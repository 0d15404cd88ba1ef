"""Which tokens of a text stand on the one line under the arcs."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from tokenglass.insight.attention import leaders
from tokenglass.ui.panels.attention.scene import Scene

_MOST_TOKENS = 200
_NOTABLE = 0.05  # Of the largest weight. A token with less has no claim to a place, and is only context.


def with_gaps(positions: Iterable[int], length: int) -> list[int | range]:
    """The positions in order, with a range for each stretch of the text that they leave out."""
    places: list[int | range] = []
    for before, position in pairwise([-1, *sorted(positions), length]):
        if position > before + 1:
            places.append(range(before + 1, position))
        places.append(position)
    return places[:-1]


def fitting(scene: Scene, width_of: Callable[[int | range], int], room: int) -> list[int | range]:
    """The whole text if it fits. Otherwise the token that looks, those that it looks at most, and their neighbours."""
    length = len(scene.subject.pieces)

    def fits(positions: Iterable[int]) -> bool:
        return sum(map(width_of, with_gaps(positions, length))) <= room

    def grown(chosen: set[int]) -> set[int]:
        for position in (scene.favourite(scene.layer, scene.head), *leaders(scene.weights, _MOST_TOKENS)):
            if scene.weights[position] < _NOTABLE * scene.top or not fits({*chosen, position}):
                break
            chosen.add(position)
        # Neighbours are added a ring at a time, so that each leader gets its context. The sink needs none.
        around = chosen - {0} or set(chosen)
        while around:
            beside = {position + step for position in around for step in (-1, 1)} - chosen - {-1, length}
            around = set()
            for position in sorted(beside, key=lambda position: (position > scene.query, position)):
                if fits({*chosen, position}):
                    chosen.add(position)
                    around.add(position)
        return chosen

    if length <= _MOST_TOKENS and fits(range(length)):
        return list(range(length))
    needed = {scene.query, min(scene.subject.position, length - 1)}
    chosen = grown(set(needed))
    if scene.key is not None and scene.key not in chosen:  # Clicking a token that is on show must not move it.
        chosen = grown({*needed, scene.key})
    return with_gaps(chosen, length)
