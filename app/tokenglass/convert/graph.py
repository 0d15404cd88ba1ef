"""Builds a decoder's ONNX graph from an architecture and a checkpoint.

docs/formats.md lists the graph's inputs and outputs.

A constant factor goes into the weights only where no value that can be inspected changes: an update's into the matrix
that makes it, and the logits' into the final norm. So Granite's layers have the same nodes as Llama's, while its
embedding table, queries, keys and residual stream are all the model's own.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from tokenglass.convert.architecture import Architecture
from tokenglass.convert.calibration import CalibratingWriter, calibration_ids
from tokenglass.convert.checkpoint import Checkpoint, Weights
from tokenglass.convert.matrices import MATRICES, Precision, Table
from tokenglass.convert.rotary import Rotary
from tokenglass.convert.tensors import Tensors
from tokenglass.progress import Report

_ACTIVATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "silu": ("QuickGelu", {"alpha": 1.0}),  # x * sigmoid(1 * x), in one kernel
    "gelu": ("Gelu", {}),
    "gelu_tanh": ("FastGelu", {}),
}


def write_graph(
    source: Path,
    architecture: Architecture,
    precision: str,
    target: Path,
    report: Report,
    *,
    tensors_from: Weights | None = None,
) -> None:
    """Convert the checkpoint in `source` to the file `target`, with its weights in `target`.data beside it.

    With `tensors_from`, only the tokenizer is read from `source`.
    """
    tensors = Tensors(tensors_from or Checkpoint(source), architecture, report)
    weights_path = target.with_name(f"{target.name}.data")
    with weights_path.open("w+b") as weights:
        tokens = min(architecture.positions, MATRICES[precision].calibration_tokens)
        graph = CalibratingWriter(weights, weights_path.name, calibration_ids(source, architecture.vocabulary, tokens))
        _Builder(graph, architecture, tensors, MATRICES[precision]).build()
    target.write_bytes(graph.serialise())


def _is_sensitive(role: str, layer: int, layers: int) -> bool:
    """Whether rounding this matrix costs the most for its size. docs/conversion.md has the measurements."""
    return role == "qkv" or (role.startswith("mlp.") and layer == layers - 1)


class _Builder:
    def __init__(self, graph: CalibratingWriter, model: Architecture, tensors: Tensors, precision: Precision) -> None:
        self._graph, self._model, self._tensors, self._precision = graph, model, tensors, precision
        self._names = model.family.names
        self._rotary_tables: dict[Rotary, list[str]] = {}

    def build(self) -> None:
        graph, model, names = self._graph, self._model, self._names
        graph.input("input_ids", np.int64, [1, "tokens"])
        graph.input("last_position", np.int32, [1])
        graph.input("total_length", np.int32, [])
        graph.input("logit_rows", np.int64, ["wanted"])
        graph.input("inspect_rows", np.int64, ["inspected"])

        embedding = self._precision.table(graph, "embedding", self._tensors.table(names.embedding, model.vocabulary))
        state = self._embed(embedding)
        normed = self._norm(state, names.attention_norm.format(0), "embedded.normed")
        states, projections = [self._inspect(state)], []
        for layer in range(model.layers):
            qkv = self._project_qkv(layer, normed)
            projections.append(self._inspect(qkv))
            state, normed = self._add_and_norm(state, self._attend(layer, qkv), names.feed_forward_norm.format(layer))
            states.append(self._inspect(state))
            update = self._feed_forward(layer, normed)
            if layer + 1 < model.layers:
                state, normed = self._add_and_norm(state, update, names.attention_norm.format(layer + 1))
            else:
                state = graph.node("Add", [state, update], "final_state")
            states.append(self._inspect(state))

        graph.node("Concat", states, graph.output("states", [len(states), "inspected", model.hidden]), axis=0)
        graph.node("Concat", projections, graph.output("qkv", [model.layers, "inspected", model.qkv_width]), axis=0)

        # The head is the largest matrix, so it sees only the rows that were asked for. Each layer's inspected
        # states can be asked for too, which gives that layer's prediction with no second copy of the head.
        # They are joined in two steps, because WebGPU's Concat fails on a long list of empty inputs beside a full one.
        after_layers = graph.node("Concat", states[2::2], "layers.inspected", axis=1)
        offered = graph.node("Concat", [state, after_layers], "offered_rows", axis=1)
        rows = graph.node("Gather", [offered, "logit_rows"], "head_rows", axis=1)
        head = embedding if model.tied else self._precision.table(graph, "head", self._tensors.head())
        normed = self._norm(rows, names.final_norm, "head_rows.normed", scale=model.logit_scale)
        head.multiply(normed, graph.output("logits", [1, "wanted", model.vocabulary]))

    def _embed(self, embedding: Table) -> str:
        graph, model = self._graph, self._model
        state = embedding.look_up("input_ids", "embedded")
        if model.embedding_scale != 1:
            scale = graph.constant("embedded.scale", np.array(model.embedding_scale, np.float32))
            state = graph.node("Mul", [state, scale], "embedded.scaled")
        if self._names.positions:
            rows = self._tensors.table(self._names.positions, model.trained_positions)
            table = graph.parameter("positions", rows[: model.positions])
            total = graph.node("Cast", ["total_length"], "positions.total", to=TensorProto.INT64)
            end = graph.node("Reshape", [total, graph.integers(1)], "positions.end")
            tokens = graph.node("Shape", ["input_ids"], "positions.count", start=1)
            start = graph.node("Sub", [end, tokens], "positions.start")
            placed = graph.node("Slice", [table, start, end], "positions.rows")
            state = graph.node("Add", [state, placed], "embedded.placed")
        return state

    def _project_qkv(self, layer: int, normed: str) -> str:
        """Queries, keys and values side by side, as they are just before the rotary encoding."""
        graph, model, names = self._graph, self._model, self._names
        heads = (model.heads, model.kv_heads, model.kv_heads)
        widths = [count * model.head_size for count in heads]
        packed = np.concatenate(self._tensors.matrices(names.qkv, layer, widths, model.hidden), dtype=np.float32)
        bias = (
            np.concatenate(self._tensors.biases(names.qkv, layer, widths), dtype=np.float32) if model.qkv_bias else None
        )
        qkv = self._linear(layer, "qkv", packed, bias, normed)
        if not names.head_norms:
            return qkv
        by_head = graph.node("Reshape", [qkv, graph.integers(1, -1, sum(heads), model.head_size)], f"{layer}.heads")
        parts = [f"{layer}.{part}" for part in ("queries", "keys", "values")]
        graph.node("Split", [by_head, graph.integers(*heads)], *parts, axis=2)
        for index, name in enumerate(names.head_norms):
            parts[index] = self._norm(parts[index], name.format(layer), f"{parts[index]}.normed", model.head_size)
        joined = graph.node("Concat", parts, f"{layer}.heads.normed", axis=2)
        return graph.node("Reshape", [joined, graph.integers(1, -1, model.qkv_width)], f"{layer}.qkv.normed")

    def _attend(self, layer: int, qkv: str) -> str:
        graph, model, attention = self._graph, self._model, self._model.attention[layer]
        shape: list[int | str] = [1, model.kv_heads, "capacity", model.head_size]
        past = [graph.input(f"past.{layer}.{part}", np.float32, shape) for part in ("key", "value")]
        present = [graph.output(f"present.{layer}.{part}", shape) for part in ("key", "value")]
        inputs = [qkv, "", "", *past, "last_position", "total_length"]
        attributes: dict[str, Any] = {"num_heads": model.heads, "kv_num_heads": model.kv_heads}
        if attention.rotary:
            inputs += self._rotary(attention.rotary)
            attributes["do_rotary"] = 1
        if attention.window and attention.window < model.positions:
            attributes["local_window_size"] = attention.window
        if model.query_scalar != model.head_size:
            attributes["scale"] = model.query_scalar**-0.5
        attended = graph.node("GroupQueryAttention", inputs, f"{layer}.attended", *present, **attributes)
        names, width = self._names, model.heads * model.head_size
        update = self._update(layer, names.attention_out, "self_attn.o_proj", attended, width, biased=model.out_bias)
        return self._norm_update(update, names.attention_out_norm, layer)

    def _feed_forward(self, layer: int, normed: str) -> str:
        graph, model, names = self._graph, self._model, self._names
        biased = model.feed_forward_bias
        roles = ("mlp.gate_proj", "mlp.up_proj") if model.family.gated else ("mlp.up_proj",)
        outputs = dict.fromkeys(roles, model.intermediate)
        first, *others = self._project(layer, names.widen, outputs, normed, model.hidden, biased=biased)
        op, attributes = _ACTIVATIONS[model.activation]
        active = graph.node(op, [first], f"{layer}.{model.activation}", **attributes)
        if others:
            active = graph.node("Mul", [active, *others], f"{layer}.gated")
        update = self._update(layer, names.down, "mlp.down_proj", active, model.intermediate, biased=biased)
        return self._norm_update(update, names.down_norm, layer)

    def _project(
        self, layer: int, names: Sequence[str], outputs: dict[str, int], vectors: str, inputs: int, *, biased: bool
    ) -> list[str]:
        """`vectors` through each of the matrices whose roles and sizes are in `outputs`."""
        sizes = list(outputs.values())
        matrices = self._tensors.matrices(names, layer, sizes, inputs)
        biases = self._tensors.biases(names, layer, sizes) if biased else [None] * len(sizes)
        return [
            self._linear(layer, role, weights, bias, vectors)
            for role, weights, bias in zip(outputs, matrices, biases, strict=True)
        ]

    def _update(self, layer: int, name: str, role: str, vectors: str, inputs: int, *, biased: bool) -> str:
        """`vectors` through the matrix that ends one part of a layer, and scaled for the residual stream."""
        sizes, scale = [self._model.hidden], self._model.update_scale
        weights = np.multiply(self._tensors.matrices([name], layer, sizes, inputs)[0], scale, dtype=np.float32)
        bias = np.multiply(self._tensors.biases([name], layer, sizes)[0], scale, dtype=np.float32) if biased else None
        return self._linear(layer, role, weights, bias, vectors)

    def _linear(self, layer: int, role: str, weights: NDArray[Any], bias: NDArray[Any] | None, vectors: str) -> str:
        graph, name = self._graph, f"{layer}.qkv" if role == "qkv" else f"model.layers.{layer}.{role}"
        kind = self._precision.sensitive if _is_sensitive(role, layer, self._model.layers) else self._precision.matrix
        product = kind(graph, f"{name}.weight", weights).multiply(vectors, name)
        if bias is None:
            return product
        return graph.node("Add", [product, graph.parameter(f"{name}.bias", bias)], f"{name}.biased")

    def _norm(self, state: str, name: str, output: str, size: int | None = None, *, scale: float = 1.0) -> str:
        op = "LayerNormalization" if self._model.family.centred_norm else "SimplifiedLayerNormalization"
        weights = self._norm_weights(name, size, scale)
        return self._graph.node(op, [state, *weights], output, epsilon=self._model.norm_epsilon)

    def _norm_update(self, update: str, name: str | None, layer: int) -> str:
        return self._norm(update, name.format(layer), f"{update}.scaled") if name else update

    def _add_and_norm(self, state: str, update: str, name: str) -> tuple[str, str]:
        """The residual stream after `update`, and the same normalised for the next block."""
        total, normed = f"{update}.sum", f"{update}.normed"
        op = "SkipLayerNormalization" if self._model.family.centred_norm else "SkipSimplifiedLayerNormalization"
        inputs = [state, update, *self._norm_weights(name)]
        self._graph.node(op, inputs, normed, "", "", total, epsilon=self._model.norm_epsilon)
        return total, normed

    def _norm_weights(self, name: str, size: int | None = None, scale: float = 1.0) -> list[str]:
        graph, size = self._graph, size or self._model.hidden
        weights = [graph.parameter(f"{name}.gain", self._tensors.gain(name, size) * scale)]
        if self._model.family.centred_norm:
            weights.append(graph.parameter(f"{name}.bias", self._tensors.biases([name], 0, [size])[0] * scale))
        return weights

    def _inspect(self, value: str) -> str:
        return self._graph.node("Gather", [value, "inspect_rows"], f"{value}.inspected", axis=1)

    def _rotary(self, rotary: Rotary) -> list[str]:
        """The names of its tables, which the layers that turn alike share."""
        if rotary not in self._rotary_tables:
            name = f"rotary.{len(self._rotary_tables)}" if self._rotary_tables else "rotary"
            cos, sin = rotary.tables(range(self._model.positions))
            self._rotary_tables[rotary] = [
                self._graph.parameter(f"{name}.cos", cos),
                self._graph.parameter(f"{name}.sin", sin),
            ]
        return self._rotary_tables[rotary]
