"""Runs a short text through the graph while it is written, to show what each matrix's inputs are like.

The values only guide the rounding (see `mixing.balance` and `feedback`), so they need not be exact.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tokenizers
from numpy.typing import NDArray

from tokenglass.convert.writer import GraphWriter
from tokenglass.files import read_unicode
from tokenglass.folders import bundled

Array = NDArray[Any]

# More values than a layer makes. Older ones are never asked for again.
_REMEMBERED = 40
_ANY_TOKENS = 64


def calibration_ids(folder: Path, vocabulary: int, most: int) -> list[int]:
    """The start of the sample text. With no tokenizer to read it, any tokens will do."""
    tokenizer = folder / "tokenizer.json"
    ids = _encoded(read_unicode(tokenizer)) if tokenizer.exists() else []
    return [token % vocabulary for token in (ids or range(_ANY_TOKENS))[:most]]


@lru_cache(maxsize=1)
def _encoded(tokenizer_json: str) -> list[int]:
    tokenizer = tokenizers.Tokenizer.from_str(tokenizer_json)
    tokenizer.padding = tokenizer.truncation = None
    return tokenizer.compile().encode(read_unicode(bundled("models/calibration.txt"))).ids


class CalibratingWriter(GraphWriter):
    """A node is computed only when `activations` needs it. Matrices supply their own results, through `supply`."""

    def __init__(self, weights: BinaryIO, weights_name: str, ids: Sequence[int]) -> None:
        super().__init__(weights, weights_name)
        self._fixed: dict[str, Array] = {"input_ids": np.array([ids]), "total_length": np.array(len(ids))}
        self.balanced: dict[str, tuple[str, Array]] = {}
        self._recent: dict[str, Array] = {}
        self._makers: dict[str, tuple[str, Sequence[str], Sequence[str], dict[str, Any]]] = {}

    def constant(self, name: str, array: Array) -> str:
        self._fixed.setdefault(name, array)
        return super().constant(name, array)

    def parameter(self, name: str, array: Array) -> str:
        """A weight in fp32 that is no part of a matrix, and is small enough to keep."""
        self._fixed[name] = array.astype(np.float32)
        return self.weight(name, self._fixed[name])

    def node(self, op: str, inputs: Sequence[str], output: str, *more_outputs: str, **attributes: Any) -> str:
        outputs = (output, *more_outputs)
        self._makers |= dict.fromkeys(outputs, (op, tuple(inputs), outputs, attributes))
        return super().node(op, inputs, output, *more_outputs, **attributes)

    def activations(self, name: str) -> Array:
        if name in self._fixed:
            return self._fixed[name]
        if name not in self._recent:
            op, inputs, outputs, attributes = self._makers[name]
            if op == "GroupQueryAttention":  # The text starts from an empty cache.
                inputs = [inputs[0], *inputs[7:]]
            with np.errstate(all="ignore"):
                results = _OPERATORS[op](*map(self.activations, inputs), **attributes)
            for output, value in zip(outputs, results if isinstance(results, list) else [results], strict=False):
                self.supply(output, value)
        return self._recent[name]

    def scaled(self, name: str, factors: Array) -> str:
        """The value times a factor for each channel. Nothing else may use the value, for it may be changed in place.

        Every node costs time, so the factors go into the weights that make the value wherever they can.
        """
        if weights := self._linear_in(name):
            for weight in weights:
                self.scale_rows(weight, factors)
            return name
        return self.node("Mul", [name, self.weight(f"{name}.factors", factors)], f"{name}.balanced")

    def _linear_in(self, name: str) -> Sequence[str]:
        op, inputs, _, _ = self._makers[name]
        if op.endswith("LayerNormalization"):
            return inputs[2 if op.startswith("Skip") else 1 :]
        if op == "MatMulIntegerToFloat":
            return inputs[3:4]
        if op == "MatMulNBits":
            return self._makers[inputs[2]][1]  # The scales, before their Cast.
        return self._linear_in(inputs[1]) if op == "Mul" else ()

    def supply(self, name: str, value: Array) -> None:
        self._recent[name] = value
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]


def _norm(vectors: Array, gain: Array, bias: Array | None = None, *, epsilon: float) -> Array:
    """Only the norm that has a bias is centred."""
    if bias is not None:
        vectors = vectors - vectors.mean(axis=-1, keepdims=True)
    normed: Array = vectors / np.sqrt(np.square(vectors).mean(axis=-1, keepdims=True) + epsilon) * gain
    return normed if bias is None else normed + bias


def _add_and_norm(state: Array, update: Array, *weights: Array, epsilon: float) -> list[Array]:
    total = state + update
    return [_norm(total, *weights, epsilon=epsilon), total, total, total]


def _quick_gelu(values: Array, alpha: float = 1.702) -> Array:
    return np.asarray(values / (1 + np.exp(-alpha * values)))


def _attend(qkv: Array, *rotary: Array, num_heads: int, kv_num_heads: int, **options: Any) -> Array:
    """A sliding window is taken to be longer than the text."""
    tokens = qkv.shape[1]
    heads = qkv.reshape(tokens, num_heads + 2 * kv_num_heads, -1).swapaxes(0, 1).copy()
    if rotary:
        cos, sin = (table[:tokens] for table in rotary)
        first, second, _ = np.split(heads[:-kv_num_heads], [cos.shape[1], 2 * cos.shape[1]], axis=2)
        first[:], second[:] = first * cos - second * sin, second * cos + first * sin
    queries, keys, values = np.split(heads, [num_heads, num_heads + kv_num_heads])
    queries = queries.reshape(kv_num_heads, -1, *heads.shape[1:]) * options.get("scale", heads.shape[2] ** -0.5)
    scores = queries @ keys[:, None].mT + np.triu(np.full((tokens, tokens), -np.inf, np.float32), 1)
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    attended: Array = weights @ values[:, None] / weights.sum(axis=3, keepdims=True)
    return attended.transpose(2, 0, 1, 3).reshape(1, tokens, -1)


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Cast": lambda values, to: values,
    "Shape": lambda values, start: np.array(values.shape[start:]),
    "Reshape": np.reshape,
    "Slice": lambda values, start, end: values[start[0] : end[0]],
    "Split": lambda values, sizes, axis: np.split(values, np.cumsum(sizes[:-1]), axis),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "GroupQueryAttention": _attend,
    **dict.fromkeys(["QuickGelu", "Gelu", "FastGelu"], _quick_gelu),
    **dict.fromkeys(["LayerNormalization", "SimplifiedLayerNormalization"], _norm),
    **dict.fromkeys(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"], _add_and_norm),
}
