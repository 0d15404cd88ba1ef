"""The changed versions of a loaded model. Each has a decoder of its own, so the real model's cache is never touched."""

from pathlib import Path

import numpy as np

from tokenglass.convert.architecture import Architecture, describe
from tokenglass.engine.decoder import SCRATCH_CONTEXT, TOO_STRONG, Decoder
from tokenglass.engine.graphs.protocol import AFTER_LAYER
from tokenglass.engine.hooks import Floats, Hooks
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.model.changes import Changes, Steering
from tokenglass.text.tokenizer import Tokenizer

# A norm squares its input. Past this length that overflows float32, and every logit would quietly become 0.
_LONGEST_SHIFT = 1e17
_KEPT_EXAMPLES = 256


class Variants:
    """Keeps two changed decoders: the latest reply's, and the latest that a query wanted, which never evicts it."""

    def __init__(self, decoder: Decoder, tokenizer: Tokenizer, folder: Path) -> None:
        self._decoder, self._tokenizer, self._folder = decoder, tokenizer, folder
        self._kept: dict[bool, tuple[Changes, Decoder]] = {}
        self._means: dict[str, Floats] = {}

    def decoder(self, changes: Changes, interrupt: Interrupt, *, for_reply: bool) -> Decoder:
        found = next((decoder for known, decoder in self._kept.values() if known == changes), None)
        if found is None or for_reply:
            self._kept[for_reply] = changes, found or self._decoder.changed(self._hooks(changes, interrupt))
        return found or self._kept[for_reply][1]

    def _hooks(self, changes: Changes, interrupt: Interrupt) -> Hooks:
        if self._decoder.opaque:
            raise InputError(f"This model cannot be changed. {self._decoder.opaque}")
        model = describe(read_json_object(self._folder / "config.json"))
        _check_range(changes, model)
        hooks = Hooks(
            np.ones((model.layers, model.heads, model.head_size), np.float32),
            np.ones(model.layers, np.float32),
            np.ones(model.layers, np.float32),
            np.zeros((model.layers, model.hidden), np.float32),
        )
        for component in changes.off:
            if isinstance(component.part, int):
                hooks.heads[component.layer, component.part] = 0
                continue
            hooks.feed_forward[component.layer] = 0
            if component.part is None:
                hooks.attention[component.layer] = 0
        if steering := changes.steering:
            hooks.shift[steering.layer] = self._shift(steering, interrupt)
        return hooks

    def _shift(self, steering: Steering, interrupt: Interrupt) -> Floats:
        towards, away = (
            np.mean([self._mean_states(text, interrupt)[steering.layer] for text in texts], axis=0, dtype=np.float64)
            for texts in (steering.towards, steering.away)
        )
        if abs(steering.strength) * float(np.linalg.norm(towards - away)) > _LONGEST_SHIFT:
            raise InputError(TOO_STRONG)
        return np.asarray((towards - away) * steering.strength, np.float32)

    def _mean_states(self, text: str, interrupt: Interrupt) -> Floats:
        """The real model's mean state after each layer, `[layers, hidden]`, without the text's first token."""
        if text not in self._means:
            ids, longest = self._tokenizer.encode_raw(text), min(SCRATCH_CONTEXT, self._decoder.context - 1)
            if not 2 <= len(ids) <= longest:
                raise InputError(
                    f"A steering example needs 2 to {longest:,} tokens, and “{text[:30]}” has {len(ids):,}."
                )
            states = self._decoder.twin(len(ids) + 1).read_states(ids, interrupt)
            if len(self._means) >= _KEPT_EXAMPLES:
                self._means.clear()
            self._means[text] = states[AFTER_LAYER, 1:].mean(axis=1)
        return self._means[text]


def _check_range(changes: Changes, model: Architecture) -> None:
    layers = [one.layer for one in changes.in_order] + ([changes.steering.layer] if changes.steering else [])
    for layer in layers:
        if not 0 <= layer < model.layers:
            raise InputError(f"This model has no layer {layer:,}. Its layers are 0 to {model.layers - 1}.")
    for component in changes.in_order:
        if isinstance(component.part, int) and component.part >= model.heads:
            raise InputError(f"This model has no {component.name}. Each layer has heads 0 to {model.heads - 1}.")
