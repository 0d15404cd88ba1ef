"""Direct logit attribution: what each head and each feed-forward part added to a token's logit.

The final state is a sum of updates, and with the final norm's scale held as it was, a logit is linear in it. So the
logit splits into one share for each update. A share is not a cause: later layers often make up for a missing one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.decoder import Decoder
from tokenglass.engine.graphs.protocol import AFTER_ATTENTION, AFTER_LAYER
from tokenglass.errors import InputError
from tokenglass.insight.attention import attention_row, read_architecture
from tokenglass.model.access import ModelAccess
from tokenglass.model.changes import Component
from tokenglass.model.loaded import Model
from tokenglass.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tokenglass.engine.graphs.readout import Readout

Floats = NDArray[np.float64]

# A model and its changed versions have one tokenizer, and it goes when they do.
_READOUTS: "WeakKeyDictionary[Tokenizer, Readout]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Contributions:
    """The shares of `logit`, which is a token's logit less a rival's, or less the vocabulary's mean.

    `heads` is `[layers, heads]` and `feed_forward` `[layers]`. `biases` is what belongs to no part: the biases of the
    attention's output and of the final norm, and in a quantised model the rounding of activations. `attention`
    has the heads' weights in that step, `[layers, heads, keys]`.
    """

    logit: float
    embedding: float
    heads: Floats
    feed_forward: Floats
    steering: float
    biases: float
    attention: NDArray[np.float32]

    def share(self, component: Component) -> float:
        layer, part = component.layer, component.part
        if part is None:
            return float(self.heads[layer].sum() + self.feed_forward[layer])
        return float(self.feed_forward[layer] if part == "ff" else self.heads[layer, part])

    def ranked(self) -> list[Component]:
        """Every head and feed-forward part, starting with the one that added most."""
        layers, heads = self.heads.shape
        parts = [Component(layer, head) for layer in range(layers) for head in range(heads)]
        return sorted([*parts, *(Component(layer, "ff") for layer in range(layers))], key=self.share, reverse=True)


def contributions(access: ModelAccess, ids: Sequence[int], token: int, rival: int | None = None) -> Contributions:
    """For `token` coming after `ids`."""
    model, interrupt, position = access.model, access.interrupt, len(ids) - 1
    architecture = read_architecture(model.decoder, model.folder)
    if outside := [one for one in (token, rival or 0) if not 0 <= one < model.decoder.vocabulary]:
        raise InputError(f"Token ID {outside[0]:,} is outside the model's vocabulary of {model.decoder.vocabulary:,}.")
    decoder, readout = access.reading(ids), readout_of(model)
    logits = decoder.logits_after(len(ids), interrupt).astype(np.float64)
    states = decoder.inspect(range(position, position + 1), interrupt).states[:, 0]
    weights = attention_row(decoder, architecture, position, interrupt).weights
    direction, hooks = readout.direction(states[-1], token, rival).astype(np.float64), decoder.hooks

    heads = np.empty((architecture.layers, architecture.heads))
    for layer in range(architecture.layers):
        interrupt.check()
        outputs = head_outputs(decoder, layer, weights[layer])
        heads[layer] = readout.head_updates(layer, outputs) @ direction

    shifts = hooks.shift @ direction if hooks and position else np.zeros(architecture.layers)
    along = states @ direction
    logit = float(logits[token] - (logits.mean() if rival is None else logits[rival]))
    feed_forward = along[AFTER_LAYER] - along[AFTER_ATTENTION] - shifts
    rest = logit - along[0] - heads.sum() - feed_forward.sum() - shifts.sum()
    return Contributions(logit, float(along[0]), heads, feed_forward, float(shifts.sum()), float(rest), weights)


def head_outputs(decoder: Decoder, layer: int, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each head's blend of the cached values, `[heads, head_size]`. It is 0 for a head that is switched off."""
    heads, length = weights.shape
    values = decoder.values(layer, length)
    outputs: NDArray[np.float32] = np.einsum("gqk,gkd->gqd", weights.reshape(len(values), -1, length), values)
    outputs = outputs.reshape(heads, -1)
    if hooks := decoder.hooks:
        outputs *= hooks.heads[layer] * hooks.attention[layer]
    return outputs


def readout_of(model: Model) -> "Readout":
    from tokenglass.engine.graphs.readout import Readout  # Launch does not wait for onnx.

    if model.tokenizer not in _READOUTS:
        _READOUTS[model.tokenizer] = Readout(model.graph_file)
    return _READOUTS[model.tokenizer]
