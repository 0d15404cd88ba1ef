"""A weight matrix in the graph, in each precision. It is stored once, however it is used."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from tokenglass.convert.quantise import BLOCK, ZERO_POINT, mixer, quantise_int4, quantise_int8
from tokenglass.convert.writer import GraphWriter


class Matrix(Protocol):
    """Weights `[outputs, inputs]`. A `table` can also be read by row, as the embeddings are."""

    def __init__(self, graph: GraphWriter, name: str, weights: NDArray[Any], *, table: bool = False) -> None: ...

    def multiply(self, vectors: str, output: str) -> str:
        """`[1, tokens, inputs]` to `[1, tokens, outputs]`."""

    def look_up(self, ids: str, output: str) -> str:
        """`[1, tokens]` to `[1, tokens, inputs]`."""


class Float32Matrix:
    def __init__(self, graph: GraphWriter, name: str, weights: NDArray[Any], *, table: bool = False) -> None:
        self._graph, self._table = graph, table
        self._name = graph.weight(name, np.ascontiguousarray(weights if table else weights.T, np.float32))

    def multiply(self, vectors: str, output: str) -> str:
        graph = self._graph
        if not self._table:
            return graph.node("MatMul", [vectors, self._name], output)
        # Gemm reads the table transposed, with no second copy, but takes no batch axis.
        batch = graph.constant(f"{output}.axis", np.array([0], np.int64))
        flat = graph.node("Squeeze", [vectors, batch], f"{output}.flat")
        product = graph.node("Gemm", [flat, self._name], f"{output}.product", transB=1)
        return graph.node("Unsqueeze", [product, batch], output)

    def look_up(self, ids: str, output: str) -> str:
        return self._graph.node("Gather", [self._name, ids], output)


class Int8Matrix:
    """Its rows are stored mixed (see `mixer`), so inputs are mixed on the way in and looked-up rows on the way out."""

    _BITS = 8

    def __init__(self, graph: GraphWriter, name: str, weights: NDArray[Any], *, table: bool = False) -> None:
        self._bits = 8 if table else self._BITS
        codes, scales = quantise_int8(weights) if self._bits == 8 else quantise_int4(weights)
        self._graph = graph
        self._outputs, self._inputs = weights.shape
        self._codes = graph.weight(f"{name}.codes", codes)
        self._scales = graph.weight(f"{name}.scales", scales)

    def multiply(self, vectors: str, output: str) -> str:
        # Accuracy level 4 rounds the activations to 8 bits as well, which selects the integer kernels.
        layout = {"K": self._inputs, "N": self._outputs, "bits": self._bits, "block_size": BLOCK, "accuracy_level": 4}
        return self._graph.node("MatMulNBits", [self._mix(vectors), self._codes, self._scales], output, **layout)

    def look_up(self, ids: str, output: str) -> str:
        graph = self._graph

        def node(op: str, *inputs: str, **attributes: Any) -> str:
            return graph.node(op, inputs, f"{output}.{op}.{inputs[0]}", **attributes)

        def integers(name: str, *values: int) -> str:
            return graph.constant(f"{output}.{name}", np.array(values, np.int64))

        last_axis = integers("last_axis", -1)
        zero_point = graph.constant(f"{output}.zero_point", np.array(ZERO_POINT, np.float32))
        codes = node("Cast", node("Gather", self._codes, ids), to=TensorProto.FLOAT)
        scales = node("Unsqueeze", node("Gather", self._scales, ids), last_axis)
        padded = node("Reshape", node("Mul", node("Sub", codes, zero_point), scales), integers("shape", 0, 0, -1))
        return self._mix(node("Slice", padded, integers("start", 0), integers("end", self._inputs), last_axis), output)

    def _mix(self, vectors: str, output: str | None = None) -> str:
        """Mixing twice gives the vectors back. Matrices that read the same vectors share one mixing."""
        graph, output = self._graph, output or f"{vectors}.mixed"
        if output in graph:
            return output
        mix = mixer(self._inputs)
        in_groups = graph.constant(f"shape.groups.{len(mix)}", np.array([-1, len(mix)], np.int64))
        in_vectors = graph.constant(f"shape.vectors.{self._inputs}", np.array([1, -1, self._inputs], np.int64))
        groups = graph.node("Reshape", [vectors, in_groups], f"{output}.groups")
        mixed = graph.node("MatMul", [groups, graph.constant(f"mixer.{len(mix)}", mix)], f"{output}.product")
        return graph.node("Reshape", [mixed, in_vectors], output)


class Int4Matrix(Int8Matrix):
    """A table keeps 8 bits: as the head, its errors would go straight into the logits."""

    _BITS = 4


MATRICES: dict[str, type[Matrix]] = {"int8": Int8Matrix, "int4": Int4Matrix, "fp32": Float32Matrix}
