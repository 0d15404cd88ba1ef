"""What a measurement works on, and the kinds of figure that it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from msgspec import Meta

from tokenglass.chat.context import fit_chat, fit_raw
from tokenglass.chat.conversation import Node
from tokenglass.chat.reply import Reply
from tokenglass.convert.architecture import Architecture
from tokenglass.engine.records import Candidate
from tokenglass.insight import scoring
from tokenglass.insight.attention import read_architecture
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Changes
from tokenglass.model.steering_presets import presets
from tokenglass.text.messages import Message
from tokenglass.text.tokenizer import Tokenizer
from tokenglass.ui.widgets.wording import quoted

Text = Annotated[str, Meta(pattern=r"\S", max_length=2000, description="text of 1 to 2,000 characters")]
PRESETS = {preset.name: preset for preset in presets()}
PresetName = Annotated[str, Meta(pattern=rf"\A({'|'.join(PRESETS)})\Z", description=f"one of {', '.join(PRESETS)}")]


@dataclass(frozen=True)
class Series:
    """One plot. `column` names its `values` in a table, and the plot shows them times `scale`."""

    title: str
    column: str
    values: Sequence[float]
    scale: float = 1

    @property
    def shown(self) -> list[float]:
        return [value * self.scale for value in self.values]


@dataclass(frozen=True)
class Plots:
    """Quantities against the length of the context. Those drawn `together` are scaled to start at 1."""

    lengths: Sequence[int]
    series: Sequence[Series]
    together: bool = False


Figures = Mapping[str, object]
"""A figure is text, a count or a probability, which is the only kind of float. One named `plots` is drawn."""


@dataclass(frozen=True)
class Example:
    """A lesson's last reply, which is `node`'s, and the model that made it. A `raw` chat has no template."""

    access: ModelAccess
    node: Node
    raw: bool

    @property
    def reply(self) -> Reply:
        assert self.node.reply
        return self.node.reply

    @property
    def leader(self) -> Candidate:
        """The likeliest first token of the reply."""
        return self.reply.records[0].odds.top[0]

    @property
    def tokenizer(self) -> Tokenizer:
        return self.access.model.tokenizer

    @property
    def architecture(self) -> Architecture:
        return read_architecture(self.access.model.decoder, self.access.model.folder)

    def under(self, changes: Changes) -> "Example":
        return replace(self, access=self.access.under(changes))

    def name(self, token: int) -> str:
        return quoted(self.tokenizer.piece(token))

    def prompt(self, text: str) -> Sequence[int]:
        """The IDs that the model would read, were `text` the example's only message."""
        model = self.access.model
        return (fit_raw(model, text) if self.raw else fit_chat(model, [Message("user", text)])).ids

    def chance(self, ids: Sequence[int], token: int) -> float:
        return scoring.score_of(self.access.logits_after(ids), token).p

    def endings(self, start: str, first: str, second: str) -> list[list[scoring.Score]]:
        """Two endings of a raw text, each scored token by token."""
        plan, access = scoring.continuations(self.tokenizer, start, first, second), self.access
        return [scoring.scores(access.scratch(ids), ids, plan.start, access.interrupt) for ids in plan.texts]
