"""Which tokens the key-value cache holds, and how each was read."""

from collections.abc import Sequence, Set


class Cache:
    """Row i of the graph's cache belongs to `ids[i]`. Later rows mean nothing, so rewinding copies nothing.

    When quantised, a pass over one token rounds differently from a longer pass, while all longer passes agree bit
    for bit. `stepped` holds the positions that were read alone: with `ids`, it fixes every number in the cache.
    """

    def __init__(self) -> None:
        self.ids: list[int] = []
        self.stepped: set[int] = set()

    def common_prefix(self, ids: Sequence[int], stepped: Set[int] | None = None) -> int:
        """How many of `ids` are cached. If `stepped` is given, only rows that were read in that way count."""
        pairs = enumerate(zip(self.ids, ids, strict=False))
        same = next((i for i, (ours, theirs) in pairs if ours != theirs), min(len(self.ids), len(ids)))
        return same if stepped is None else min([same, *(self.stepped ^ stepped)])

    def rewind(self, length: int) -> None:
        self.stepped.difference_update(range(length, len(self.ids)))
        del self.ids[length:]

    def advance(self, ids: Sequence[int], *, stepped: bool) -> None:
        if stepped:
            self.stepped.add(len(self.ids))
        self.ids += ids
