"""A model that is ready to chat: its decoder, tokenizer and template together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tokenglass.engine.constrainer import Constrainer, Vocabulary
from tokenglass.engine.constraints import Constraints
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.grammar import Thinking
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.kernels.choice import STOCK
from tokenglass.engine.sampler import Sampling
from tokenglass.library.folder import PRECISION_NAMES
from tokenglass.model.changes import Changes
from tokenglass.model.variants import Variants
from tokenglass.text.prompt import Prompt
from tokenglass.text.template import ChatTemplate
from tokenglass.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class ModelInfo:
    """What a reply remembers of the model that made it. `name` is what `--model` takes.

    `weights` is a digest that changes when they are replaced. A catalogue model is pinned, and has none.
    `kernels` names what computed the numbers. A record that names none was made on the stock graph.
    """

    name: str
    title: str
    precision: str
    device: str
    context: int
    weights: str = ""
    kernels: str = STOCK

    @property
    def label(self) -> str:
        """Such as "SmolLM2 360M (8-bit)"."""
        return f"{self.title} ({PRECISION_NAMES.get(self.precision, self.precision)})"


@dataclass(frozen=True)
class Model:
    """A decoder with its tokenizer and chat template. `folder` holds the tokenizer's files."""

    info: ModelInfo
    folder: Path
    decoder: Decoder
    tokenizer: Tokenizer
    template: ChatTemplate | None
    end_tokens: frozenset[int]
    graph_file: Path
    vocabulary: Vocabulary
    recommended: Sampling | None = None
    """The sampler settings that its makers recommend, if they do."""

    def under(self, changes: Changes, interrupt: Interrupt, *, for_reply: bool = False) -> "Model":
        """This model with `changes`, and a cache of its own. Only the model's thread may ask."""
        if not changes:
            return self
        return replace(self, decoder=self._variants.decoder(changes, interrupt, for_reply=for_reply))

    def constrainer(self, constraints: Constraints, prompt: Prompt, given: Sequence[int] = ()) -> Constrainer:
        """For a reply to `prompt` that has the tokens `given` so far. Reasoning is free, and the answer constrained."""
        may_think = self.template and self.template.can_think and not (prompt.raw or prompt.closes_reasoning)
        thinking: Thinking = "begun" if prompt.opens_reasoning else "may" if may_think else "no"
        return Constrainer(constraints, self.vocabulary, thinking, given)

    @cached_property
    def _variants(self) -> Variants:
        return Variants(self.decoder, self.tokenizer, self.folder)


def other_author(made_by: ModelInfo, model: Model | None) -> str:
    """Why `model` may not compute anything about this reply, or nothing if it may, or if none is loaded.

    The reply's IDs mean nothing to another model, and another precision would pass its odds off as the reply's.
    """
    if model is None:
        return ""
    if (made_by.name, made_by.precision) != (model.info.name, model.info.precision):
        return f"This reply is from {made_by.label}, which is not loaded."
    if made_by.weights not in ("", model.info.weights):
        return f"This reply is from {made_by.label} as it was before its weights were replaced."
    return ""
