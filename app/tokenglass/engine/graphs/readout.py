"""The weights that lead from a head or a neuron to a logit, read back from a converted model's file.

They are the stored, rounded weights. Only the rounding of activations, which belongs to no one head, is left out.
"""

import math
from collections.abc import Callable, Sequence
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
from tokenglass.engine.kernels.patterns import Patterns, Product, attributes

_INT4_ZERO_POINT = 8
_ACTIVATIONS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "QuickGelu": lambda x: x * (1 + np.tanh(x / 2)) / 2,  # SiLU, in a form that cannot overflow.
    "Gelu": lambda x: x * (1 + np.vectorize(math.erf, otypes=[np.float32])(x / math.sqrt(2))) / 2,
    "FastGelu": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}


class Readout:
    """Each layer's output projection and feed-forward part, the final norm and the output head of one model."""

    def __init__(self, graph_file: Path) -> None:
        graph = onnx.load(graph_file, load_external_data=False).graph
        self._folder, self._structure, self._patterns = graph_file.parent, Structure(graph), Patterns(graph)
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._head = StoredTable(graph_file, head=True)

    def head_updates(self, layer: int, outputs: Floats) -> Floats:
        """What each head adds to the residual stream, `[heads, hidden]`, from its output, `[heads, head_size]`."""
        node, bias, norm = self._projection(self._structure.layers[layer].after_attention)
        each_alone = (np.eye(len(outputs), dtype=np.float32)[:, :, None] * outputs).reshape(len(outputs), -1)
        updates = self._multiply(each_alone, node)
        return updates * self._scale(norm, updates.sum(axis=0) + bias) if norm else updates

    def neuron_updates(self, layer: int, state: Floats) -> Floats:
        """What each neuron adds to the residual stream, `[neurons, hidden]`, from the state after the attention.

        There is no method for the activations. Quantising moves a factor from a neuron's output weights into its
        activation and keeps no record of it, so only their product is the model's own.
        """
        nodes = self._structure.layers[layer]
        node, bias, norm = self._projection(nodes.after_feed_forward)
        reader, normed = nodes.after_attention, nodes.after_attention.output[0]
        centred = state - state.mean() if len(reader.input) > 3 else state
        shift = self._read(reader.input[3]) if len(reader.input) > 3 else 0
        known = {normed: (centred * self._scale(reader, centred) + shift)[None]}
        updates: Floats = self._evaluate(self._operand(node), known).T * self._matrix(node)
        return updates * self._scale(norm, updates.sum(axis=0) + bias) if norm else updates

    def pushes(self, state: Floats, updates: Floats, tokens: Sequence[int] | None = None) -> Floats:
        """What each of `updates` adds to each token's logit, less the mean logit, `[updates, tokens]`.

        As in `direction`, the final norm's scale is held. With no `tokens`, it reads the whole output head.
        """
        norm = self._structure.final_norm
        if norm.op_type == "LayerNormalization":
            state, updates = state - state.mean(), updates - updates.mean(axis=1, keepdims=True)
        read = updates * self._scale(norm, state)
        if tokens is not None:
            return read @ (self._head.look_up(tokens) - self._mean_row).T
        mixed = np.ascontiguousarray(self._head.mix(read).T)
        scores = np.concatenate([rows @ mixed for _, rows in self._head.chunks()]).T
        return np.asarray(scores - scores.mean(axis=1, keepdims=True, dtype=np.float64), np.float32)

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

    def _projection(self, adder: NodeProto) -> tuple[NodeProto, Floats, NodeProto | None]:
        """The product that makes the update which `adder` adds, its bias, and any norm that follows them."""
        makers = self._structure.makers
        node = makers[adder.input[1]]
        norm, bias = None, np.zeros(1, np.float32)
        if node.op_type.endswith("Normalization"):  # Gemma normalises the update itself.
            norm, node = node, makers[node.input[0]]
        if node.op_type == "Add":
            bias, node = self._read(node.input[1]), makers[node.input[0]]
        return node, bias, norm

    def _evaluate(self, value: str, known: dict[str, Floats]) -> NDArray[Any]:
        """A value inside a feed-forward part, from `known` ones that come before it."""
        if value in known or value in self._tensors:
            return known[value] if value in known else self._read(value)
        node = self._structure.makers[value]
        if node.op_type in _ACTIVATIONS:
            return _ACTIVATIONS[node.op_type](self._evaluate(node.input[0], known))
        if node.op_type in ("Add", "Mul"):
            first, second = (self._evaluate(name, known) for name in node.input)
            return np.asarray(first + second if node.op_type == "Add" else first * second)
        return self._multiply(self._evaluate(self._operand(node), known), node)

    def _scale(self, norm: NodeProto, vector: Floats) -> Floats:
        """What a norm multiplies each channel of this vector by."""
        size = np.sqrt(np.square(vector, dtype=np.float64).mean() + attributes(norm)["epsilon"])
        return np.asarray(self._read(norm.input[2 if norm.op_type.startswith("Skip") else 1]) / size, np.float32)

    def _operand(self, node: NodeProto) -> str:
        """The vectors that a product multiplies, before any balancing and mixing."""
        return str(node.input[0]) if node.op_type == "MatMul" else self._patterns.product(node.output[0]).mixing.vectors

    def _multiply(self, rows: Floats, node: NodeProto) -> NDArray[Any]:
        if node.op_type == "MatMul":
            return np.asarray(rows @ self._read(node.input[1]))
        product = self._patterns.product(node.output[0])
        balanced = rows * self._read(product.factors) if product.factors else rows
        mixed = self._mix(balanced, product)
        if product.matrix.format == Format.ROWS_8:  # Scaling the result is less work than scaling the weights.
            return np.asarray(mixed @ self._read(node.input[1]).astype(np.float32) * self._read(node.input[3]))
        return np.asarray(mixed @ self._unpack(node, product).T)

    def _matrix(self, node: NodeProto) -> NDArray[Any]:
        """`[inputs, outputs]`, as `_multiply` applies it. A mixing is symmetric, so it can act on the weights."""
        if node.op_type == "MatMul":
            return self._read(node.input[1])
        product = self._patterns.product(node.output[0])
        weights = self._mix(np.ascontiguousarray(self._unpack(node, product)), product)
        return (weights * self._read(product.factors) if product.factors else weights).T

    def _mix(self, rows: Floats, product: Product) -> Floats:
        across = self._read(product.mixing.across) if product.mixing.across else None
        return mix(rows, mixer(product.mixing.group, product.mixing.group), across)

    def _unpack(self, node: NodeProto, product: Product) -> Floats:
        """A quantised product's mixed weights, `[outputs, inputs]`."""
        codes = self._read(node.input[1])
        if product.matrix.format == Format.ROWS_8:
            return np.asarray(np.multiply(codes, self._read(node.input[3]), dtype=np.float32).T)
        zero_point = ZERO_POINT
        if product.matrix.format == Format.BLOCKS_4:
            codes, zero_point = np.stack([codes & 15, codes >> 4], axis=-1), _INT4_ZERO_POINT
        scales = self._read(node.input[2])
        weights = (codes.reshape(*scales.shape, -1).astype(np.float32) - zero_point) * scales[..., None]
        return np.asarray(weights.reshape(len(weights), -1)[:, : product.matrix.inputs])

    def _read(self, name: str) -> NDArray[Any]:
        stored = name if name in self._tensors else self._structure.makers[name].input[0]  # Before its Cast.
        return read_tensor(self._tensors[stored], self._folder)
