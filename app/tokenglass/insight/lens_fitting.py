"""Gets a model's calibrated lens: from its file, or by fitting it to the text in models/lens.toml.

A lens belongs to the unchanged model. Ask for it before `ModelAccess.under`, and then use it with any changes.
"""

import contextlib
import math
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import fields
from itertools import cycle
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.decoder import SCRATCH_CONTEXT, Decoder
from tokenglass.engine.graphs.protocol import AFTER_LAYER
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import softmax
from tokenglass.errors import InputError, TokenglassError
from tokenglass.folders import bundled
from tokenglass.insight.lens import Lens, Translator, fit_sharpness, fit_translator, normalised
from tokenglass.library import lens_file
from tokenglass.library.folder import Manifest, read_manifest
from tokenglass.library.room import check_memory
from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import Model
from tokenglass.progress import Progress
from tokenglass.text.messages import Message
from tokenglass.text.prompt import chat_prompt

if TYPE_CHECKING:
    from tokenglass.engine.graphs.output_head import OutputHead

_HELD_OUT = 96
# Sharpness changes slowly with depth, and measuring it takes the output head, so most layers' is interpolated.
_SHARPNESS_EVERY = 4

# Opening a lens takes half a second, so it is kept for as long as its model is loaded.
_opened: WeakKeyDictionary[Decoder, Lens] = WeakKeyDictionary()


def calibrated_lens(access: ModelAccess, notify: Callable[[str], object] = lambda message: None) -> Lens:
    """The model's lens, fitted now if need be, with progress. `notify` is told if it could not be saved."""
    if lens := stored_lens(access.model):
        return lens
    fitting = Fitting(access.model)
    while fitting.lens is None:
        access.report(fitting.progress)
        fitting.advance(access.interrupt)
    if fitting.unsaved:
        notify(fitting.unsaved)
    return fitting.lens


def stored_lens(model: Model) -> Lens | None:
    """The model's lens if a sound one has been fitted. It does not run the model, so any thread may ask."""
    if model.decoder not in _opened and (arrays := lens_file.read(model.folder, _manifest(model))) is not None:
        sharpness, parts = arrays["sharpness"], [field.name for field in fields(Translator)]
        translators = [Translator(*(arrays[f"{layer}.{part}"] for part in parts)) for layer in range(len(sharpness))]
        _opened[model.decoder] = Lens(translators, sharpness, _open_head(model))
    return _opened.get(model.decoder)


class Fitting:
    """A lens being fitted, in short steps between which it can wait for as long as it must.

    It reads the passages, one in each step, and then fits one layer in each. The last step saves the `lens`. If that
    fails the lens still serves, and `unsaved` says why.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._manifest = model, _manifest(model)
        self.lens: Lens | None = None
        self.unsaved = ""
        # A context that the user has shortened must not leave a worse lens for good.
        longest = min(self._manifest.context, SCRATCH_CONTEXT) - 1
        self._passages = [ids[at : at + longest] for ids in _texts(model) for at in range(0, len(ids), longest)]
        self._states = np.empty((0, 0, 0), np.float16)
        self._arithmetic: Iterator[Lens | None] | None = None
        self._steps = self._tokens = 0

    @property
    def progress(self) -> Progress:
        return Progress("fit", self._steps, len(self._passages) + self._model.decoder.graph.layers)

    @property
    def runs_model(self) -> bool:
        """Whether the next step belongs in the model's thread. Any thread may take the others."""
        return self._arithmetic is None

    def advance(self, interrupt: Interrupt) -> None:
        """Take one step. One that is interrupted has changed nothing."""
        interrupt.check()
        if self._arithmetic is None:
            self._read(self._passages[self._steps], interrupt)
        elif lens := next(self._arithmetic):
            self._save(lens)
            self.lens = _opened[self._model.decoder] = lens
        self._steps += 1

    def _read(self, ids: list[int], interrupt: Interrupt) -> None:
        """Into a cache of its own, so that neither the chat's nor the panels' is touched."""
        states = self._model.decoder.twin(len(ids) + 1).read_states(ids, interrupt)[AFTER_LAYER]
        if not np.isfinite(states).all():
            raise TokenglassError("The model gave vectors that are not numbers. Its weights may be damaged.")
        if not self._tokens:
            shape = len(states), sum(map(len, self._passages)), states.shape[-1]
            check_memory("Fitting this lens", math.prod(shape) * self._states.itemsize, now=True)
            self._states = np.empty(shape, np.float16)
        self._states[:, self._tokens : self._tokens + len(ids)] = normalised(states)
        self._tokens += len(ids)
        if self._tokens == self._states.shape[1]:
            self._arithmetic = _fit(self._model, self._states)

    def _save(self, lens: Lens) -> None:
        arrays = {"sharpness": lens.sharpness}
        for layer, translator in enumerate(lens.translators):
            arrays |= {f"{layer}.{part}": array for part, array in vars(translator).items()}
        try:
            lens_file.write(self._model.folder, self._manifest, arrays)
        except OSError as error:
            self.unsaved = f"The lens could not be saved ({error.strerror or error}), so it will be fitted again."


def _fit(model: Model, states: NDArray[np.float16]) -> Iterator[Lens | None]:
    """None after each layer, and then the lens. `states` is `[layers, tokens, hidden]`.

    Sharpness is measured on tokens that the translators have not seen, on which they are less often right.
    """
    head, final, last = _open_head(model), states[-1], len(states) - 1
    held_out = np.zeros(len(final), bool)
    held_out[np.linspace(0, len(final) - 1, _HELD_OUT, dtype=int)] = True
    final_p = softmax(head.logits(final[held_out].astype(np.float32)))
    translators, measured = [], {last: 1.0}
    for layer, vectors in enumerate(states[:-1]):
        translators.append(fit_translator(vectors[~held_out], final[~held_out]))
        if (last - 1 - layer) % _SHARPNESS_EVERY == 0:
            estimates = translators[-1].translate(vectors[held_out].astype(np.float32))
            measured[layer] = fit_sharpness(head.logits(estimates), final_p)
        yield None
    layers = sorted(measured)
    sharpness = np.interp(range(last), layers, [measured[layer] for layer in layers])
    yield Lens(translators, sharpness.astype(np.float32), head)


def _open_head(model: Model) -> "OutputHead":
    from tokenglass.engine.graphs.output_head import OutputHead  # Launch does not wait for onnx.

    return OutputHead(model.graph_file)


def _manifest(model: Model) -> Manifest:
    if model.decoder.opaque:
        raise InputError(model.decoder.opaque)
    if model.decoder.hooks:
        raise ValueError("A lens belongs to the unchanged model.")
    return read_manifest(model.folder)


def _texts(model: Model) -> Iterator[list[int]]:
    texts = tomllib.loads(bundled("models/lens.toml").read_text(encoding="utf-8"))
    yield from (list(model.tokenizer.encode_raw(text)) for text in texts["texts"])
    yield from (_chat_ids(model, chat) for chat in texts["chats"])


def _chat_ids(model: Model, chat: list[str]) -> list[int]:
    """As plain text, if the model has no template or its template refuses the chat."""
    if model.template:
        messages = [Message(role, text) for role, text in zip(cycle(("user", "assistant")), chat)]
        with contextlib.suppress(InputError):
            return list(chat_prompt(model.tokenizer, model.template, messages).ids)
    return list(model.tokenizer.encode_raw("\n\n".join(chat)))
