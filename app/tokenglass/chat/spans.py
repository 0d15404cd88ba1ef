"""`Begun.stepped` as ranges. It names most positions of the context, and they come in a few long runs."""

from collections.abc import Sequence
from itertools import chain, starmap
from typing import Any

from tokenglass.chat.turn import Begun

Spans = Sequence[Sequence[int]]
"""Pairs of a first position and the position after the last."""


def spans_of(begun: Begun) -> Spans:
    if (kept := vars(begun).get("_spans")) is not None:
        return list(kept)
    starts = sorted(position for position in begun.stepped if position - 1 not in begun.stepped)
    ends = sorted(position + 1 for position in begun.stepped if position + 1 not in begun.stepped)
    return list(zip(starts, ends, strict=True))


def begun_from(spans: Spans, reused: int) -> Begun:
    begun = object.__new__(_SpannedBegun)
    vars(begun).update(_spans=spans, reused=reused)
    return begun


class _SpannedBegun(Begun):
    """Builds its set when asked. A long chat's sets would take hundreds of megabytes, and only a replay reads one."""

    def __getattr__(self, name: str) -> Any:
        if name != "stepped":
            raise AttributeError(name)
        stepped = vars(self)["stepped"] = frozenset(chain.from_iterable(starmap(range, self._spans)))
        return stepped

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Begun) and (self.stepped, self.reused) == (other.stepped, other.reused)

    __hash__ = Begun.__hash__
