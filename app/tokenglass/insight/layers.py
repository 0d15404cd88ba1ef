"""One position's way through the layers: what each would predict, and how the vector moves.

Layers count from 0. A prediction "after a layer" is read through a lens. The plain one, the logit lens, sends that
layer's vector straight through the final norm and the output head. A calibrated `Lens` translates it first. Only the
last layer's prediction is what the model really predicts, and it is the same through both.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.decoder import Decoder
from tokenglass.engine.graphs.protocol import AFTER_LAYER
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import leaders, rank_of
from tokenglass.errors import InputError
from tokenglass.insight.lens import Lens
from tokenglass.insight.scoring import Floats, log_softmax
from tokenglass.text.alignment import token_spans
from tokenglass.text.tokenizer import Tokenizer, well_formed

LENSES = ("plain", "calibrated")
LISTED = 5
CANDIDATES = 5
_NOTABLE = 0.05


@dataclass(frozen=True)
class Predictions:
    """What a lens shows after each layer.

    `top` and `top_p` are `[layers, listed]`, likeliest first.

    `p` and `rank` are the `followed` token's, `[layers]`.
    """

    top: NDArray[np.intp]
    top_p: Floats
    followed: int
    p: Floats
    rank: NDArray[np.intp]

    @property
    def leads_from(self) -> int | None:
        """The layer from which the followed token stays in first place, if it ends there."""
        behind = np.flatnonzero(self.rank > 1)
        layer = int(behind[-1]) + 1 if len(behind) else 0
        return layer if layer < len(self.rank) else None


@dataclass(frozen=True)
class Movement:
    """How far each layer moves and turns the residual stream.

    `distance` and `degrees` are `[layers, 2]`: attention's, then the feed-forward part's.

    `length` is the vector's own, `[1 + layers]`: at the input, then after each layer.
    """

    distance: Floats
    degrees: Floats
    length: Floats


@dataclass(frozen=True)
class LayerTrace:
    """`candidates` has the few tokens that matter through the depth, each with its probability after every layer.

    `states` is the residual stream, as `movement` takes it.
    """

    predictions: Predictions
    candidates: dict[int, Floats]
    movement: Movement
    states: NDArray[np.float32]


@dataclass(frozen=True)
class Occurrence:
    """A sentence's tokens up to the end of a word, whose own tokens are those from `start` on."""

    ids: tuple[int, ...]
    start: int
    repeated: bool


def trace(
    decoder: Decoder,
    position: int,
    interrupt: Interrupt,
    followed: int | None = None,
    *,
    listed: int = LISTED,
    lens: Lens | None = None,
) -> LayerTrace:
    """The step that reads a cached `position`, through `lens` or else the plain one.

    With no token to follow, the last layer's likeliest is followed.
    """
    inspection = decoder.inspect(range(position, position + 1), interrupt, lens=True)
    states, logits = inspection.states[:, 0], inspection.logits
    if lens:
        logits[:-1] = lens.logits(states[AFTER_LAYER][:-1])
    seen = predictions(logits, followed, listed)
    return LayerTrace(seen, _candidates(logits, seen), movement(states), states)


def _candidates(logits: NDArray[np.float32], seen: Predictions) -> dict[int, Floats]:
    """The followed token, the last layer's leader and a notable runner-up, and then those that rise highest."""
    notable = seen.top_p >= _NOTABLE
    finalists = seen.top[-1, : 1 + notable[-1, 1:2].sum()]
    peaks = seen.top.ravel()[np.argsort(-seen.top_p, axis=None, kind="stable")[: notable.sum()]]
    tokens = dict.fromkeys([seen.followed, *finalists.tolist(), *peaks.tolist()])
    highest = logits.max(axis=1).astype(np.float64)
    return {token: seen.top_p[:, 0] * np.exp(logits[:, token] - highest) for token in list(tokens)[:CANDIDATES]}


def predictions(logits: NDArray[np.float32], followed: int | None = None, listed: int = LISTED) -> Predictions:
    """`logits` is `[layers, vocabulary]`."""
    followed = int(logits[-1].argmax()) if followed is None else followed
    if not 0 <= followed < logits.shape[1]:
        raise InputError(f"Token ID {followed:,} is outside the model's vocabulary of {logits.shape[1]:,}.")
    top = np.array([leaders(row, listed) for row in logits])
    p = np.exp([log_softmax(row)[[followed, *tokens]] for row, tokens in zip(logits, top, strict=True)])
    return Predictions(top, p[:, 1:], followed, p[:, 0], np.array([rank_of(row, followed) for row in logits]))


def movement(states: NDArray[np.float32]) -> Movement:
    """`states` is `[1 + 2 * layers, hidden]`: the embedding, then the vector after each half of each layer."""
    exact = states.astype(np.float64)
    distance = np.linalg.norm(np.diff(exact, axis=0), axis=1)
    degrees = np.degrees(np.arccos(_cosines(exact[:-1], exact[1:])))
    return Movement(distance.reshape(-1, 2), degrees.reshape(-1, 2), np.linalg.norm(exact[::2], axis=1))


def vectors(decoder: Decoder, position: int, interrupt: Interrupt) -> Floats:
    """A cached position's vector at the input and after each layer, `[1 + layers, hidden]`."""
    return decoder.inspect(range(position, position + 1), interrupt).states[::2, 0].astype(np.float64)


def likeness(first: Floats, second: Floats) -> Floats:
    """The cosine between two results of `vectors`, `[1 + layers]`."""
    return _cosines(first, second)


def find_word(tokenizer: Tokenizer, word: str, sentence: str, name: str) -> Occurrence:
    """The word's last occurrence, in any case. `name` is what messages call the sentence."""
    word, sentence = well_formed(word).strip(), well_formed(sentence)
    if not word:
        raise InputError("Type the word to follow.")
    if not sentence.strip():
        raise InputError(f"Type the {name}, with “{word}” in it.")
    # Only Latin letters and digits mark a longer word, since some scripts are written with no spaces.
    matches = list(re.finditer(rf"(?<![0-9a-zà-ž]){re.escape(word)}(?![0-9a-zà-ž])", sentence, re.IGNORECASE))
    if not matches:
        raise InputError(f"“{word}” is not a word of the {name}. Change one of them.")
    ids = tokenizer.encode_raw(sentence)
    inside = _overlapping(token_spans(sentence, tokenizer.pieces(ids)), *matches[-1].span())
    if not inside:
        raise InputError("The tokenizer has no token for this word. Try another.")
    return Occurrence(tuple(ids[: inside[-1] + 1]), inside[0], len(matches) > 1)


def _overlapping(spans: Sequence[tuple[int, int]], start: int, end: int) -> list[int]:
    return [position for position, (first, last) in enumerate(spans) if max(first, start) < min(last, end)]


def _cosines(first: Floats, second: Floats) -> Floats:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    cosines: Floats = np.clip((first * second).sum(axis=1) / np.maximum(lengths, 1e-300), -1, 1)
    return cosines
