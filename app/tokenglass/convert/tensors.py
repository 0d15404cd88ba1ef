"""A checkpoint's tensors in the one form that the graph builder reads, whatever the family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.convert.architecture import Architecture
from tokenglass.convert.checkpoint import Weights
from tokenglass.errors import DamagedModelError
from tokenglass.progress import Progress, Report

_HEADS = ("lm_head.weight", "language_model.lm_head.weight")
_CHECKED_AT_ONCE = 2**22


class Tensors:
    """Matrices stay in their stored type, so that a large one need not be widened all at once."""

    def __init__(self, checkpoint: Weights, model: Architecture, report: Report) -> None:
        self._checkpoint, self._model, self._report = checkpoint, model, report
        names = model.family.names
        found = (prefix for prefix in names.prefixes if f"{prefix}{names.embedding}.weight" in checkpoint)
        self._prefix = next(found, names.prefixes[0])
        self._done, self._total = 0, _count(model)

    def table(self, name: str, rows: int) -> NDArray[Any]:
        return self._read(f"{self._prefix}{name}.weight", (rows, self._model.hidden))

    def head(self) -> NDArray[Any]:
        name = next((name for name in _HEADS if name in self._checkpoint), _HEADS[0])
        return self._read(name, (self._model.vocabulary, self._model.hidden))

    def matrices(self, names: Sequence[str], layer: int, outputs: Sequence[int], inputs: int) -> list[NDArray[Any]]:
        """`[outputs, inputs]` for each of `outputs`, whether they have a name each or are fused under one."""
        return self._parts(names, layer, "weight", outputs, inputs)

    def biases(self, names: Sequence[str], layer: int, outputs: Sequence[int]) -> list[NDArray[Any]]:
        """As `matrices`."""
        return self._parts(names, layer, "bias", outputs)

    def gain(self, name: str, size: int) -> NDArray[np.float32]:
        stored = self._read(f"{self._prefix}{name}.weight", (size,))
        return stored.astype(np.float32) + np.float32(self._model.family.gain_offset)

    def _parts(
        self, names: Sequence[str], layer: int, kind: str, outputs: Sequence[int], *inputs: int
    ) -> list[NDArray[Any]]:
        def read(name: str, rows: int) -> NDArray[Any]:
            name = f"{self._prefix}{name.format(layer)}.{kind}"
            if self._model.family.transposed:
                return np.ascontiguousarray(self._read(name, (*inputs, rows)).T)
            return self._read(name, (rows, *inputs))

        if len(names) == 1:
            return np.split(read(names[0], sum(outputs)), np.cumsum(outputs[:-1], dtype=int))
        return [read(name, rows) for name, rows in zip(names, outputs, strict=True)]

    def _read(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        tensor = self._checkpoint.read(name, shape)
        self._done += 1
        self._report(Progress("convert", self._done, self._total))
        values = tensor.reshape(-1)
        for start in range(0, len(values), _CHECKED_AT_ONCE):
            if not np.isfinite(values[start : start + _CHECKED_AT_ONCE]).all():
                raise DamagedModelError(f"Tensor {name} holds values that are not numbers. Download the model again.")
        return tensor


def _count(model: Architecture) -> int:
    names, norm = model.family.names, 1 + model.family.centred_norm
    layer = (
        len(names.qkv) * (1 + model.qkv_bias)
        + (1 + model.out_bias)
        + (len(names.widen) + 1) * (1 + model.feed_forward_bias)
        + norm * (2 + len(names.head_norms or ()) + bool(names.attention_out_norm) + bool(names.down_norm))
    )
    return model.layers * layer + norm + (2 - model.tied) + bool(names.positions)
