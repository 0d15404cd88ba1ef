"""Gets a model's calibrated lens: from its file, or by fitting it to the text in models/lens.toml.

A lens belongs to the unchanged model. Ask for it before `ModelAccess.under`, and then use it with any changes.
"""

import contextlib
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import fields
from itertools import cycle
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.decoder import SCRATCH_CONTEXT, Decoder
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError, TokenglassError
from tokenglass.folders import bundled
from tokenglass.insight.lens import Lens, Translator, fit_translator, normalised
from tokenglass.library import lens_file
from tokenglass.library.folder import Manifest, read_manifest
from tokenglass.library.room import check_memory
from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import Model
from tokenglass.progress import Progress
from tokenglass.text.messages import Message
from tokenglass.text.prompt import chat_prompt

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
        parts = [field.name for field in fields(Translator)]
        layers = range(len(arrays) // len(parts))
        translators = [Translator(*(arrays[f"{layer}.{part}"] for part in parts)) for layer in layers]
        _opened[model.decoder] = Lens(translators, model.graph_file)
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
        self._layers = model.decoder.graph.layers
        self._states: list[NDArray[np.float16]] = []
        self._translators: list[Translator] = []

    @property
    def progress(self) -> Progress:
        return Progress("fit", len(self._states) + len(self._translators), len(self._passages) + self._layers)

    @property
    def runs_model(self) -> bool:
        """Whether the next step belongs in the model's thread. Any thread may take the others."""
        return len(self._states) < len(self._passages)

    def advance(self, interrupt: Interrupt) -> None:
        """Take one step. One that is interrupted has changed nothing."""
        interrupt.check()
        if self.runs_model:
            self._read(self._passages[len(self._states)], interrupt)
        elif (layer := len(self._translators)) < self._layers - 1:
            vectors, targets = (np.concatenate([read[index] for read in self._states]) for index in (layer, -1))
            self._translators.append(fit_translator(vectors, targets))
        else:
            self._save()
            self.lens = _opened[self._model.decoder] = Lens(self._translators, self._model.graph_file)

    def _read(self, ids: list[int], interrupt: Interrupt) -> None:
        """Into a cache of its own, so that neither the chat's nor the panels' is touched."""
        states = self._model.decoder.twin(len(ids) + 1).read_states(ids, interrupt)[2::2]
        if not np.isfinite(states).all():
            raise TokenglassError("The model gave vectors that are not numbers. Its weights may be damaged.")
        kept = normalised(states).astype(np.float16)
        if not self._states:
            check_memory("Fitting this lens", kept[:, 0].nbytes * sum(map(len, self._passages)), now=True)
        self._states.append(kept)

    def _save(self) -> None:
        arrays = {
            f"{layer}.{part}": array for layer, one in enumerate(self._translators) for part, array in vars(one).items()
        }
        try:
            lens_file.write(self._model.folder, self._manifest, arrays)
        except OSError as error:
            self.unsaved = f"The lens could not be saved ({error.strerror or error}), so it will be fitted again."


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
