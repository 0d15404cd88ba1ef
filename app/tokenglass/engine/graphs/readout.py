"""The weights that lead from a head's output to a logit, read back from a converted model's file.

They are the stored, rounded weights. Only the rounding of activations, which belongs to no one head, is left out.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto

from tokenglass.convert.mixing import mix, mixer
from tokenglass.convert.quantise import ZERO_POINT
from tokenglass.convert.table import StoredTable
from tokenglass.engine.graphs.protocol import Floats
from tokenglass.engine.graphs.structure import Structure, read_tensor
from tokenglass.engine.kernels.library import Format
from tokenglass.engine.kernels.patterns import Patterns, attributes

_INT4_ZERO_POINT = 8


class Readout:
    """Each layer's output projection, the final norm and the output head of one model."""

    def __init__(self, graph_file: Path) -> None:
        graph = onnx.load(graph_file, load_external_data=False).graph
        self._folder, self._structure, self._patterns = graph_file.parent, Structure(graph), Patterns(graph)
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._head = StoredTable(graph_file, head=True)

    def head_updates(self, layer: int, outputs: Floats) -> Floats:
        """What each head adds to the residual stream, `[heads, hidden]`, from its output, `[heads, head_size]`."""
        makers = self._structure.makers
        node = makers[self._structure.layers[layer].after_attention.input[1]]
        norm, bias = None, np.zeros(1, np.float32)
        if node.op_type.endswith("Normalization"):  # Gemma normalises the update itself.
            norm, node = node, makers[node.input[0]]
        if node.op_type == "Add":
            bias, node = self._read(node.input[1]), makers[node.input[0]]
        each_alone = (np.eye(len(outputs), dtype=np.float32)[:, :, None] * outputs).reshape(len(outputs), -1)
        updates = self._multiply(each_alone, node)
        return updates * self._scale(norm, updates.sum(axis=0) + bias) if norm else updates

    def direction(self, state: Floats, token: int, rival: int | None) -> Floats:
        """A vector's product with this is what it adds to the token's logit, less the rival's or else the mean logit.

        That holds with the final norm's scale kept as it is for `state`.
        """
        norm, own = self._structure.final_norm, self._head.look_up([token])[0]
        row = own - (self._mean_row if rival is None else self._head.look_up([rival])[0])
        centred = norm.op_type == "LayerNormalization"
        direction: Floats = row * self._scale(norm, state - centred * state.mean())
        return direction - direction.mean() if centred else direction

    @cached_property
    def _mean_row(self) -> Floats:
        return self._head.mean()

    def _scale(self, norm: NodeProto, vector: Floats) -> Floats:
        """What a norm multiplies each channel of this vector by."""
        size = np.sqrt(np.square(vector, dtype=np.float64).mean() + attributes(norm)["epsilon"])
        return np.asarray(self._read(norm.input[1]) / size, np.float32)

    def _multiply(self, rows: Floats, node: NodeProto) -> NDArray[Any]:
        if node.op_type == "MatMul":
            return np.asarray(rows @ self._read(node.input[1]))
        product = self._patterns.product(node.output[0])
        balanced = rows * self._read(product.factors) if product.factors else rows
        across = self._read(product.mixing.across) if product.mixing.across else None
        mixed = mix(balanced, mixer(product.mixing.group, product.mixing.group), across)
        codes = self._read(node.input[1])
        if product.matrix.format == Format.ROWS_8:
            return np.asarray(mixed @ codes.astype(np.float32) * self._read(node.input[3]))
        zero_point = ZERO_POINT
        if product.matrix.format == Format.BLOCKS_4:
            codes, zero_point = np.stack([codes & 15, codes >> 4], axis=-1), _INT4_ZERO_POINT
        scales = self._read(node.input[2])
        weights = (codes.reshape(*scales.shape, -1).astype(np.float32) - zero_point) * scales[..., None]
        return np.asarray(mixed @ weights.reshape(len(weights), -1)[:, : mixed.shape[1]].T)

    def _read(self, name: str) -> NDArray[Any]:
        stored = name if name in self._tensors else self._structure.makers[name].input[0]  # Before its Cast.
        return read_tensor(self._tensors[stored], self._folder)
