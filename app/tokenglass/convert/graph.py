"""Builds a decoder's ONNX graph from an architecture and a checkpoint.

docs/models.md lists the graph's inputs and outputs.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.convert.architecture import Architecture
from tokenglass.convert.checkpoint import Checkpoint
from tokenglass.convert.matrices import MATRICES, Matrix
from tokenglass.convert.writer import GraphWriter
from tokenglass.errors import DamagedModelError
from tokenglass.progress import Progress, Report

_TENSORS_PER_LAYER = 9


def write_graph(source: Path, architecture: Architecture, precision: str, target: Path, report: Report) -> None:
    """Convert the checkpoint in `source` to the file `target`, with its weights in `target`.data beside it."""
    checkpoint = Checkpoint(source)
    weights_path = target.with_name(f"{target.name}.data")
    with weights_path.open("wb") as weights:
        graph = GraphWriter(weights, weights_path.name)
        _Builder(graph, architecture, checkpoint, MATRICES[precision], report).build()
    target.write_bytes(graph.serialise())


class _Builder:
    def __init__(
        self, graph: GraphWriter, model: Architecture, checkpoint: Checkpoint, matrix: type[Matrix], report: Report
    ) -> None:
        self._graph, self._model, self._checkpoint = graph, model, checkpoint
        self._matrix, self._report = matrix, report
        self._tensors_read = 0
        self._tensors = model.layers * _TENSORS_PER_LAYER + (2 if model.tied else 3)

    def build(self) -> None:
        graph, model, names = self._graph, self._model, self._model.names
        graph.input("input_ids", np.int64, [1, "tokens"])
        graph.input("last_position", np.int32, [1])
        graph.input("total_length", np.int32, [])
        graph.input("logit_rows", np.int64, ["wanted"])
        graph.input("inspect_rows", np.int64, ["inspected"])
        self._rotary_tables()

        table_shape = (model.vocabulary, model.hidden)
        embedding = self._matrix(graph, "embedding", self._read(names.embedding, table_shape), table=True)
        state = embedding.look_up("input_ids", "embedded")
        normed = self._norm(state, self._gain(names.attention_norm.format(0)), "embedded.normed")
        states, projections = [self._inspect(state)], []
        for layer in range(model.layers):
            qkv = self._project_qkv(layer, normed)
            projections.append(self._inspect(qkv))
            gain = self._gain(names.feed_forward_norm.format(layer))
            state, normed = self._add_and_norm(state, self._attend(layer, qkv), gain)
            states.append(self._inspect(state))
            update = self._feed_forward(layer, normed)
            if layer + 1 < model.layers:
                state, normed = self._add_and_norm(state, update, self._gain(names.attention_norm.format(layer + 1)))
            else:
                state = graph.node("Add", [state, update], "final_state")
            states.append(self._inspect(state))

        graph.node("Concat", states, graph.output("states", [len(states), "inspected", model.hidden]), axis=0)
        width = (model.heads + 2 * model.kv_heads) * model.head_size
        graph.node("Concat", projections, graph.output("qkv", [model.layers, "inspected", width]), axis=0)

        # The head is the largest matrix, so it sees only the rows that were asked for. Each layer's inspected
        # states can be asked for too, which gives that layer's prediction with no second copy of the head.
        # They are joined in two steps, because WebGPU's Concat fails on a long list of empty inputs beside a full one.
        after_layers = graph.node("Concat", states[2::2], "layers.inspected", axis=1)
        offered = graph.node("Concat", [state, after_layers], "offered_rows", axis=1)
        rows = graph.node("Gather", [offered, "logit_rows"], "head_rows", axis=1)
        head = embedding if model.tied else self._matrix(graph, "head", self._read(names.head, table_shape))
        normed = self._norm(rows, self._gain(names.final_norm), "head_rows.normed")
        head.multiply(normed, graph.output("logits", [1, "wanted", model.vocabulary]))

    def _project_qkv(self, layer: int, normed: str) -> str:
        model, names = self._model, self._model.names
        parts = [
            self._read(name.format(layer), (heads * model.head_size, model.hidden))
            for name, heads in ((names.query, model.heads), (names.key, model.kv_heads), (names.value, model.kv_heads))
        ]
        packed = np.concatenate(parts, dtype=np.float32)
        return self._matrix(self._graph, f"{layer}.qkv.weight", packed).multiply(normed, f"{layer}.qkv")

    def _attend(self, layer: int, qkv: str) -> str:
        graph, model = self._graph, self._model
        shape: list[int | str] = [1, model.kv_heads, "capacity", model.head_size]
        past = [graph.input(f"past.{layer}.{part}", np.float32, shape) for part in ("key", "value")]
        present = [graph.output(f"present.{layer}.{part}", shape) for part in ("key", "value")]
        attended = graph.node(
            "GroupQueryAttention",
            [qkv, "", "", *past, "last_position", "total_length", "rotary.cos", "rotary.sin"],
            f"{layer}.attended",
            *present,
            num_heads=model.heads,
            kv_num_heads=model.kv_heads,
            do_rotary=1,
        )
        shape_out = (model.hidden, model.heads * model.head_size)
        return self._linear(model.names.attention_out.format(layer), shape_out, attended)

    def _feed_forward(self, layer: int, normed: str) -> str:
        graph, model, names = self._graph, self._model, self._model.names
        widen = (model.intermediate, model.hidden)
        gate = self._linear(names.gate.format(layer), widen, normed)
        silu = graph.node("QuickGelu", [gate], f"{layer}.silu", alpha=1.0)  # x * sigmoid(1 * x), in one kernel
        gated = graph.node("Mul", [silu, self._linear(names.up.format(layer), widen, normed)], f"{layer}.gated")
        return self._linear(names.down.format(layer), widen[::-1], gated)

    def _linear(self, name: str, shape: tuple[int, ...], vectors: str) -> str:
        return self._matrix(self._graph, name, self._read(name, shape)).multiply(vectors, f"{name}.out")

    def _norm(self, state: str, gain: str, output: str) -> str:
        return self._graph.node("SimplifiedLayerNormalization", [state, gain], output, epsilon=self._model.norm_epsilon)

    def _add_and_norm(self, state: str, update: str, gain: str) -> tuple[str, str]:
        """The residual stream after `update`, and the same normalised for the next block."""
        total, normed = f"{update}.sum", f"{update}.normed"
        op = "SkipSimplifiedLayerNormalization"
        self._graph.node(op, [state, update, gain], normed, "", "", total, epsilon=self._model.norm_epsilon)
        return total, normed

    def _inspect(self, value: str) -> str:
        return self._graph.node("Gather", [value, "inspect_rows"], f"{value}.inspected", axis=1)

    def _gain(self, name: str) -> str:
        return self._graph.weight(name, self._read(name, (self._model.hidden,)).astype(np.float32))

    def _rotary_tables(self) -> None:
        """`[positions, head_size / 2]`. The angles are rounded to float32, as they were in training."""
        model = self._model
        frequencies = 1 / model.rotary_base ** (np.arange(0, model.head_size, 2) / model.head_size)
        angles = np.outer(np.arange(model.positions, dtype=np.float32), frequencies.astype(np.float32))
        self._graph.weight("rotary.cos", np.cos(angles))
        self._graph.weight("rotary.sin", np.sin(angles))

    def _read(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        self._tensors_read += 1
        self._report(Progress("convert", self._tensors_read, self._tensors))
        tensor = self._checkpoint.read(name, shape)
        if not np.isfinite(tensor).all():
            raise DamagedModelError(f"Tensor {name} holds values that are not numbers. Download the model again.")
        return tensor
