"""Which tokens the key-value cache holds, and how they were split into passes."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class PassSplit:
    """A record of how a context was split into passes. Given back to the decoder, it repeats that run bit for bit.

    When quantised, a pass over one token rounds differently from a longer pass, while all longer passes agree. So the
    record need only say which positions ran alone. They come in a few long stretches, and `edges` has the first
    position of each and the position after its last. Outside `engine/`, only the stored formats look inside.
    """

    edges: tuple[int, ...] = ()

    @classmethod
    def of(cls, stepped: Iterable[int]) -> Self:
        positions = set(stepped)
        return cls(tuple(sorted(positions ^ {position + 1 for position in positions})))

    def stepped(self) -> set[int]:
        """The positions that ran alone."""
        return {position for span in map(range, self.edges[::2], self.edges[1::2]) for position in span}


class Cache:
    """The decoder's account of its graph's key-value cache.

    Row i belongs to `ids[i]`. Later rows mean nothing, so rewinding copies nothing. `stepped` holds the positions that
    ran alone: with `ids`, it fixes every number in the cache.
    """

    def __init__(self) -> None:
        self.ids: list[int] = []
        self.stepped: set[int] = set()

    def common_prefix(self, ids: Sequence[int], split: PassSplit | None = None) -> int:
        """How many of `ids` are cached. If `split` is given, only rows that were computed in that way count."""
        pairs = enumerate(zip(self.ids, ids, strict=False))
        same = next((i for i, (ours, theirs) in pairs if ours != theirs), min(len(self.ids), len(ids)))
        return same if split is None else min([same, *(self.stepped ^ split.stepped())])

    def rewind(self, length: int) -> None:
        self.stepped.difference_update(range(length, len(self.ids)))
        del self.ids[length:]

    def advance(self, ids: Sequence[int], *, stepped: bool) -> None:
        if stepped:
            self.stepped.add(len(self.ids))
        self.ids += ids


def passes(positions: range, longest: int, stepped: Set[int]) -> Iterator[range]:
    """Cut `positions` into passes of up to `longest` tokens, in which each of `stepped` runs alone."""
    start = positions.start
    while start < positions.stop:
        limit = start + 1 if start in stepped else min(start + longest, positions.stop)
        end = next((position for position in range(start + 1, limit) if position in stepped), limit)
        yield range(start, end)
        start = end
