"""One token's attention as the user has chosen to see it. Every view of the panel paints from this."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenglass.insight.attention import Floats, Row, leaders, select
from tokenglass.ui.panels.subject import Subject
from tokenglass.ui.widgets.wording import counted, percent, quoted

_SPOKEN = 24


@dataclass(frozen=True)
class Scene:
    """A `layer` or `head` of None is the mean. `key` is the earlier token that was clicked, if any."""

    subject: Subject
    row: Row
    layer: int | None
    head: int | None
    key: int | None
    without_sink: bool

    @property
    def query(self) -> int:
        return self.row.position

    @property
    def reading(self) -> bool:
        """Otherwise the subject is being chosen, by the token before it."""
        return self.query == self.subject.position

    @property
    def weights(self) -> Floats:
        return select(self.row.table, self.layer, self.head)

    @property
    def first_scaled(self) -> int:
        """The first position that counts for a colour scale. The first token has nothing else to look at."""
        return int(self.without_sink and self.query > 0)

    @cached_property
    def top(self) -> float:
        """The weight that gets the full colour."""
        return float(self.weights[self.first_scaled :].max())

    @cached_property
    def overview(self) -> Floats:
        """`[layers + 1, heads + 1]`: each head's weight on `key`, or with no key its largest on any one token."""
        table = self.row.table
        cells: Floats = table[:, :, self.first_scaled :].max(axis=2) if self.key is None else table[:, :, self.key]
        return cells

    @property
    def heads_text(self) -> str:
        if self.layer is None:
            return "mean of all heads" if self.head is None else f"head {self.head}, mean of all layers"
        return f"layer {self.layer}, {'mean of its heads' if self.head is None else f'head {self.head}'}"

    @property
    def target(self) -> int:
        """The token that the words are about: the one that was clicked, or else the one that gets most."""
        return self.favourite(self.layer, self.head) if self.key is None else self.key

    def sees(self, position: int) -> bool:
        return position <= self.query and bool(self.weights[position])

    def name(self, position: int) -> str:
        return quoted(self.subject.pieces[position])

    def favourite(self, layer: int | None, head: int | None) -> int:
        """The token on the colour scale that this head gives most."""
        return self.first_scaled + int(select(self.row.table, layer, head)[self.first_scaled :].argmax())

    def pairing(self) -> tuple[int, int, int]:
        """A layer, a head and a key. Arithmetic needs one of each, so what is left open is the strongest."""
        key, ranked = self.target, self.row.ranked_heads(self.target)
        return next((at, head, key) for at, head, _ in ranked if self.layer in (None, at) and self.head in (None, head))

    def finding(self) -> str:
        """What the arcs show, in one sentence."""
        looker, weight = self.name(self.query), share(self.weights[self.target])
        seen = "itself" if self.target == self.query else self.name(self.target)
        if self.query == 0:
            return self.explanation()
        if not self.reading:
            looker = f"To choose the next token, {looker}"
        if self.key is not None:
            return f"{looker} gives {seen} {weight} of its attention."
        if (spare := self.weights[0]) > self.weights[self.target]:
            return f"{looker} leaves {share(spare)} on the sink. It gives {seen} the next most: {weight}."
        return f"{looker} looks most at {seen}: {weight}."

    def control(self, table: Floats) -> str:
        """What the text's other tokens give the same target, from its matrix. A head may look there from everywhere."""
        target = self.target
        others = [position for position in range(target + 1, table.shape[-1]) if position != self.query]
        if target == self.query or len(others) < 2:
            return ""
        mean = share(select(table, self.layer, self.head)[others, target].mean())
        return f"As a control, the {len(others)} other tokens after {self.name(target)} give it {mean} on average."

    def explanation(self) -> str:
        looker = self.name(self.query)
        if self.query == 0:
            return f"{looker} is the first token, so it can look only at itself."
        if self.reading:
            how = f"{looker} shares out 100% of its attention over itself and earlier tokens, never later ones."
        else:
            how = f"The odds are worked out at the last token read, so this is where {looker} looks."
        return f"{how} {self.window_text() or 'Spare attention drains to the first token, the “sink”.'}"

    def window_text(self) -> str:
        """Empty until a sliding window leaves something out of the layers on show."""
        starts = self.row.first_seen if self.layer is None else (self.row.first_seen[self.layer],)
        if not any(starts):
            return ""
        sliding = sum(start > 0 for start in starts)
        if sliding < len(starts):
            who = f"In {sliding} of the {len(starts)} layers"
        else:
            who = "In every layer" if self.layer is None else "In this layer"
        return f"{who} a sliding window hides all but the last {counted(self.query + 1 - max(starts), 'token')}."

    def spoken(self) -> Iterator[str]:
        """The finding, and then the tokens that get most."""
        yield self.finding()
        for key in leaders(self.weights, _SPOKEN):
            yield f"{self.name(key)} at position {key:,}: {share(self.weights[key])}"


def rough_share(weight: float | np.floating) -> str:
    """In whole percents, where there is no room for more."""
    return "<1%" if 0 < weight < 0.005 else ">99%" if 0.995 <= weight < 1 else f"{weight:.0%}"


def share(weight: float | np.floating) -> str:
    """Only a token outside a sliding window gets none at all."""
    return percent(float(weight)) if weight else "0%"
