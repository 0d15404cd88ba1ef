"""A weight matrix in the graph, in each precision. It is stored once, however it is used."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from tokenglass.convert.mixing import WIDE_GROUP, Floats, balance, group_mixer, mix, mixer
from tokenglass.convert.quantise import BLOCK, LARGEST, ZERO_POINT, Mix, int4_blocks, int8_blocks, int8_rows
from tokenglass.convert.sample import SampledWriter


class Matrix(Protocol):
    """Weights `[outputs, inputs]`."""

    def __init__(self, graph: SampledWriter, name: str, weights: NDArray[Any]) -> None: ...

    def multiply(self, vectors: str, output: str) -> str:
        """`[1, tokens, inputs]` to `[1, tokens, outputs]`. It is called once."""


class Table(Matrix, Protocol):
    """A matrix with a row for each token of the vocabulary: the embeddings, the head, or both."""

    def look_up(self, ids: str, output: str) -> str:
        """`[1, tokens]` to `[1, tokens, inputs]`."""


class Float32Matrix:
    def __init__(self, graph: SampledWriter, name: str, weights: NDArray[Any]) -> None:
        self._graph, self._name = graph, graph.weight(name, weights.T, np.float32)

    def multiply(self, vectors: str, output: str) -> str:
        return self._graph.node("MatMul", [vectors, self._name], output)


class Float32Table:
    def __init__(self, graph: SampledWriter, name: str, weights: NDArray[Any]) -> None:
        self._graph, self._name = graph, graph.weight(name, weights, np.float32)

    def multiply(self, vectors: str, output: str) -> str:
        # Gemm reads the table transposed, with no second copy, but takes no batch axis.
        graph = self._graph
        flat = graph.node("Squeeze", [vectors, graph.integers(0)], f"{output}.flat")
        product = graph.node("Gemm", [flat, self._name], f"{output}.product", transB=1)
        return graph.node("Unsqueeze", [product, graph.integers(0)], output)

    def look_up(self, ids: str, output: str) -> str:
        return self._graph.node("Gather", [self._name, ids], output)


class Int8Table:
    """It has 8 bits in 4-bit models too, since the head's errors go straight into the logits.

    Its rows are stored mixed, so inputs are mixed on the way in and looked-up rows on the way out.
    """

    def __init__(self, graph: SampledWriter, name: str, weights: NDArray[Any]) -> None:
        self._graph, self._shape, self._mixer = graph, weights.shape, mixer(weights.shape[1])
        codes, scales = int8_blocks(weights, partial(mix, within=self._mixer))
        self._codes, self._scales = graph.weight(f"{name}.codes", codes), graph.weight(f"{name}.scales", scales)
        self._sampled = weights[graph.sample("input_ids")].astype(np.float32)

    def multiply(self, vectors: str, output: str) -> str:
        mixed = _mixed(self._graph, vectors, f"{vectors}.mixed", self._shape[1], self._mixer)
        return _multiply_blocks(self._graph, [mixed, self._codes, self._scales], output, self._shape, bits=8)

    def look_up(self, ids: str, output: str) -> str:
        graph, width, last_axis = self._graph, self._shape[1], self._graph.integers(-1)

        def node(op: str, *inputs: str, **attributes: Any) -> str:
            return graph.node(op, inputs, f"{output}.{op}.{inputs[0]}", **attributes)

        zero_point = graph.constant(f"{output}.zero_point", np.array(ZERO_POINT, np.float32))
        codes = node("Cast", node("Gather", self._codes, ids), to=TensorProto.FLOAT)
        scales = node("Unsqueeze", node("Gather", self._scales, ids), last_axis)
        padded = node("Reshape", node("Mul", node("Sub", codes, zero_point), scales), graph.integers(0, 0, -1))
        rows = node("Slice", padded, graph.integers(0), graph.integers(width), last_axis)
        graph.supply(output, self._sampled)
        return _mixed(graph, rows, output, width, self._mixer)


class _BalancedMatrix:
    """It is rounded only in `multiply`, when its inputs are known."""

    def __init__(self, graph: SampledWriter, name: str, weights: NDArray[Any]) -> None:
        self._graph, self._name, self._weights = graph, name, weights.astype(np.float32, copy=False)

    def _prepare(self, vectors: str, output: str, within: Floats, across: Floats | None = None) -> tuple[str, Mix]:
        """The inputs balanced and mixed, and what does the same to the weights. Matrices with one input share it."""
        graph, factors, mixed = self._graph, f"{vectors}.balance", f"{vectors}.mixed"
        inputs = graph.sample(vectors)[0]
        with np.errstate(all="ignore"):
            graph.supply(output, (inputs @ self._weights.T)[None])
        if mixed not in graph:
            graph.parameter(factors, balance(self._weights, inputs))
            balanced = graph.node("Mul", [vectors, factors], f"{vectors}.balanced")
            _mixed(graph, balanced, mixed, inputs.shape[1], within, across)
        return mixed, lambda rows: mix(rows / graph.sample(factors), within, across)


class Int8Matrix(_BalancedMatrix):
    """One scale for each row and one for each token, so that the whole product is in integers.

    A CPU does that twice as fast as a product in blocks. It needs every channel mixed with every other. For a GPU,
    engine/blockwise.py rewrites these nodes.
    """

    def multiply(self, vectors: str, output: str) -> str:
        graph, width = self._graph, self._weights.shape[1]
        within = mixer(width, WIDE_GROUP)
        mixed, mix_rows = self._prepare(vectors, output, within, group_mixer(width // len(within)))
        zero_point = graph.constant("int8.zero_point", np.array(ZERO_POINT, np.uint8))
        peaks, rounded = f"{mixed}.peaks", f"{mixed}.rounded"
        if rounded not in graph:
            graph.node("ReduceMax", [graph.node("Abs", [mixed], f"{mixed}.sizes"), graph.integers(2)], peaks)
            step = graph.constant("int8.step", np.array(1 / LARGEST, np.float32))
            graph.node(
                "QuantizeLinear", [graph.node("Div", [mixed, peaks], f"{mixed}.unit"), step, zero_point], rounded
            )
        codes, scales = int8_rows(self._weights, mix_rows)
        stored = graph.weight(f"{self._name}.codes", codes), graph.weight(f"{self._name}.scales", scales / LARGEST)
        # Both sides are unsigned, because AVX2's sums of unsigned times signed bytes can overflow.
        return graph.node(
            "MatMulIntegerToFloat", [rounded, stored[0], peaks, stored[1], zero_point, zero_point], output
        )


class Int4Matrix(_BalancedMatrix):
    def multiply(self, vectors: str, output: str) -> str:
        graph, name = self._graph, self._name
        mixed, mix_rows = self._prepare(vectors, output, mixer(self._weights.shape[1]))
        codes, scales = int4_blocks(self._weights, mix_rows)
        halves = graph.weight(f"{name}.half_scales", scales, np.float16)  # They are widened once, as the model loads.
        widened = graph.node("Cast", [halves], f"{name}.scales", to=TensorProto.FLOAT)
        inputs = [mixed, graph.weight(f"{name}.codes", codes), widened]
        return _multiply_blocks(graph, inputs, output, self._weights.shape, bits=4)


def _mixed(
    graph: SampledWriter, vectors: str, output: str, width: int, within: Floats, across: Floats | None = None
) -> str:
    """The nodes that do what `mix` does."""
    size = len(within)
    groups = graph.node("Reshape", [vectors, graph.integers(-1, width // size, size)], f"{output}.groups")
    groups = graph.node("MatMul", [groups, graph.constant(f"mixer.{size}", within)], f"{output}.within")
    if across is not None:
        groups = graph.node(
            "MatMul", [graph.constant(f"mixer.across.{len(across)}", across), groups], f"{output}.across"
        )
    return graph.node("Reshape", [groups, graph.integers(1, -1, width)], output)


def _multiply_blocks(graph: SampledWriter, inputs: list[str], output: str, shape: tuple[int, ...], bits: int) -> str:
    # Accuracy level 4 rounds the activations to 8 bits, which selects the integer kernels.
    return graph.node(
        "MatMulNBits", inputs, output, N=shape[0], K=shape[1], bits=bits, block_size=BLOCK, accuracy_level=4
    )


@dataclass(frozen=True)
class Precision:
    matrix: type[Matrix]
    table: type[Table]


MATRICES = {
    "int8": Precision(Int8Matrix, Int8Table),
    "int4": Precision(Int4Matrix, Int8Table),
    "fp32": Precision(Float32Matrix, Float32Table),
}
