"""`Begun.stepped` as spans. It names most positions of the context, and they come in a few long runs."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from tokenglass.chat.turn import Begun


def edges_of(begun: Begun) -> list[int]:
    """Each span's first position and the position after its last, in one ascending list."""
    if (kept := vars(begun).get("_edges")) is not None:
        return list(kept)
    return sorted(begun.stepped ^ {position + 1 for position in begun.stepped})


def begun_from(edges: Sequence[int], reused: int) -> Begun:
    begun = object.__new__(_SpannedBegun)
    vars(begun).update(_edges=edges, reused=reused)
    return begun


class _SpannedBegun(Begun):
    """Builds its set when asked. A long chat's sets would take hundreds of megabytes, and few are ever read."""

    def __getattr__(self, name: str) -> Any:
        if name != "stepped":
            raise AttributeError(name)
        spans = map(range, self._edges[::2], self._edges[1::2])
        stepped = vars(self)["stepped"] = frozenset(chain.from_iterable(spans))
        return stepped

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Begun) and (self.stepped, self.reused) == (other.stepped, other.reused)

    __hash__ = Begun.__hash__
