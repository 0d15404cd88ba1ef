"""A calibrated lens: for each layer, a linear map from its vector to the one that the last layer will give.

A model is trained to be read only after its last layer, and the earlier ones hold their vectors in other terms. Each
map, or translator, is a ridge regression between the two normalised vectors. Its estimate is too sure of
itself, so each layer's logits are then scaled down, as by a temperature, until its odds are as sure as they deserve.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.graphs.protocol import Floats
from tokenglass.engine.sampler import softmax

if TYPE_CHECKING:
    from tokenglass.engine.graphs.output_head import OutputHead

PENALTY = 0.1
"""As a share of the channels' mean variance."""

_LARGEST_CODE = 127
_TINY = 1e-12
_FIRST_SHARPNESS, _LEAST_SHARPNESS, _NEWTON_STEPS = 0.7, 0.05, 3


@dataclass(frozen=True)
class Translator:
    """One layer's map: `(vector - centre) @ (diag(diagonal) + codes * scales) + target`.

    The matrix is in 8 bits, since it is nearly all of a lens's size. `diagonal` is far larger than the rest of it.
    """

    centre: Floats
    diagonal: Floats
    codes: NDArray[np.int8]
    scales: Floats
    target: Floats

    def translate(self, vector: Floats) -> Floats:
        centred = vector - self.centre
        mixed = centred @ self.codes.astype(np.float32) * self.scales
        return np.asarray(centred * self.diagonal + mixed + self.target)


@dataclass(frozen=True, eq=False)
class Lens:
    """For every layer but the last, a translator and the `sharpness` that its logits are multiplied by."""

    translators: Sequence[Translator]
    sharpness: Floats
    head: "OutputHead"

    def logits(self, states: Floats) -> Floats:
        """From the vector after each layer but the last, `[layers - 1, hidden]`, to `[layers - 1, vocabulary]`."""
        vectors = normalised(states)
        for vector, translator in zip(vectors, self.translators, strict=True):
            vector[:] = translator.translate(vector)
        return self.head.logits(vectors) * self.sharpness[:, None]


def normalised(states: Floats) -> Floats:
    """Each vector with a mean square of 1. The output head ignores length, which grows manifold through the layers."""
    return np.asarray(states / np.sqrt(np.square(states).mean(axis=-1, keepdims=True) + _TINY), np.float32)


def fit_translator(vectors: NDArray[Any], targets: NDArray[Any]) -> Translator:
    """From one layer's normalised vectors and the last layer's, both `[tokens, hidden]`.

    Each channel first predicts itself, and the penalised matrix explains only the rest. So what the fitting text never
    mentions, such as a rare name, passes through a late layer's map instead of being shrunk away.
    """
    inputs, outputs = vectors.astype(np.float32), targets.astype(np.float32)
    centre, target = inputs.mean(axis=0), outputs.mean(axis=0)
    inputs -= centre
    outputs -= target
    gram, cross = inputs.T @ inputs, inputs.T @ outputs
    variances = gram.diagonal() + _TINY
    diagonal = cross.diagonal() / variances
    unexplained = cross - gram * diagonal
    gram[np.diag_indices_from(gram)] += PENALTY * variances.mean()
    matrix = np.linalg.solve(gram, unexplained)
    scales = np.abs(matrix).max(axis=0) / _LARGEST_CODE + _TINY
    return Translator(centre, diagonal, np.rint(matrix / scales).astype(np.int8), scales, target)


def fit_sharpness(logits: Floats, final_p: Floats) -> float:
    """The factor for `logits` that brings their odds closest to `final_p`, by KL. Both are `[tokens, vocabulary]`.

    It is at most 1, and above 0, so it never changes a layer's order of tokens.
    """
    logits = logits - logits.max(axis=1, keepdims=True)
    wanted, sharpness = np.vecdot(final_p, logits).mean(), _FIRST_SHARPNESS
    for _ in range(_NEWTON_STEPS):
        p = softmax(sharpness * logits)
        mean = np.vecdot(p, logits)
        curvature = (np.vecdot(p * logits, logits) - mean**2).mean()
        sharpness = float(np.clip(sharpness - (mean.mean() - wanted) / (curvature + _TINY), _LEAST_SHARPNESS, 1))
    return sharpness
