"""A weight matrix in the graph, in each precision. It is stored once, however it is used."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from tokenglass.convert.calibration import CalibratingWriter
from tokenglass.convert.feedback import ErrorFeedback
from tokenglass.convert.mixing import WIDE_GROUP, Floats, balance, group_mixer, mix, mixer
from tokenglass.convert.quantise import BLOCK, LARGEST, ZERO_POINT, int4_blocks, int8_blocks, int8_rows

# The range of an 8-bit input, in standard deviations. Less would clip too often, and more would round too coarsely.
_DEVIATIONS = 4.1


class Matrix(Protocol):
    """Weights `[outputs, inputs]`."""

    def __init__(self, graph: CalibratingWriter, name: str, weights: NDArray[Any]) -> None: ...

    def multiply(self, vectors: str, output: str) -> str:
        """`[1, tokens, inputs]` to `[1, tokens, outputs]`. It is called once."""


class Table(Matrix, Protocol):
    """A matrix with a row for each token of the vocabulary: the embeddings, the head, or both."""

    def look_up(self, ids: str, output: str) -> str:
        """`[1, tokens]` to `[1, tokens, inputs]`."""


class Float32Matrix:
    def __init__(self, graph: CalibratingWriter, name: str, weights: NDArray[Any]) -> None:
        self._graph, self._name = graph, graph.weight(name, weights.T, np.float32)

    def multiply(self, vectors: str, output: str) -> str:
        return self._graph.node("MatMul", [vectors, self._name], output)


class Float32Table:
    def __init__(self, graph: CalibratingWriter, name: str, weights: NDArray[Any]) -> None:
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
    """A table in 8-bit blocks. 4-bit models have it too, since the head's errors go straight into the logits.

    Its rows are stored mixed, so inputs are mixed on the way in and looked-up rows on the way out.
    """

    def __init__(self, graph: CalibratingWriter, name: str, weights: NDArray[Any]) -> None:
        self._graph, self._shape, self._mixer = graph, weights.shape, mixer(weights.shape[1])
        codes, scales = int8_blocks(weights, partial(mix, within=self._mixer))
        self._codes, self._scales = graph.weight(f"{name}.codes", codes), graph.weight(f"{name}.scales", scales)
        self._calibration_rows = weights[graph.activations("input_ids")].astype(np.float32)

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
        graph.supply(output, self._calibration_rows)
        return _mixed(graph, rows, output, width, self._mixer)


class _BalancedMatrix:
    """A matrix that is balanced against its inputs. It is rounded only in `multiply`, when its inputs are known."""

    def __init__(self, graph: CalibratingWriter, name: str, weights: NDArray[Any]) -> None:
        self._graph, self._name, self._weights = graph, name, weights.astype(np.float32, copy=False)

    def _balance(self, vectors: str, output: str) -> tuple[str, Floats]:
        """The inputs balanced, and the factors to divide the weights by. Matrices with one input share them."""
        graph, inputs = self._graph, self._graph.activations(vectors)[0]
        with np.errstate(all="ignore"):
            graph.supply(output, (inputs @ self._weights.T)[None])
        if vectors not in graph.balanced:
            factors = balance(self._weights, inputs)
            graph.balanced[vectors] = graph.scaled(vectors, factors), factors
        return graph.balanced[vectors]


class Int8Matrix(_BalancedMatrix):
    """One scale for each row and one for each token, so that the whole product is in integers.

    A CPU does that twice as fast as a product in blocks. It needs every channel mixed with every other, after which
    a token's values are spread as by a bell curve, and their length gives the scale. For a GPU, engine/gpu/rewrites.py
    rewrites these nodes.
    """

    def multiply(self, vectors: str, output: str) -> str:
        graph, width = self._graph, self._weights.shape[1]
        within = mixer(width, WIDE_GROUP)
        across = group_mixer(width // len(within))
        balanced, factors = self._balance(vectors, output)
        codes, scales = int8_rows(self._weights, lambda rows: mix(rows / factors, within, across))

        # The inputs are enlarged as they are mixed, so that their length before that is the right step.
        enlarged = LARGEST / _DEVIATIONS * math.sqrt(width)
        mixed = _mixed(graph, balanced, f"{vectors}.mixed", width, within, across * enlarged)
        steps, rounded = f"{mixed}.steps", f"{mixed}.rounded"
        if rounded not in graph:
            graph.node("ReduceL2", [balanced, graph.integers(2)], steps)
            graph.node("QuantizeLinear", [mixed, steps, self._zero_points(steps)], rounded, axis=2, block_size=width)
        weights = graph.weight(f"{self._name}.codes", codes)
        scaled = graph.weight(f"{self._name}.scales", scales / enlarged)
        zero = graph.constant("zero_point", np.array(ZERO_POINT, np.uint8))
        return graph.node("MatMulIntegerToFloat", [rounded, weights, steps, scaled, zero], output)

    def _zero_points(self, steps: str) -> str:
        """One for each token. Every matrix shares them."""
        if "zero_points" not in self._graph:
            value = numpy_helper.from_array(np.array([ZERO_POINT], np.uint8))
            shape = self._graph.node("Shape", [steps], "zero_points.shape")
            self._graph.node("ConstantOfShape", [shape], "zero_points", value=value)
        return "zero_points"


class Int4Matrix(_BalancedMatrix):
    def multiply(self, vectors: str, output: str) -> str:
        graph, name, width = self._graph, self._name, self._weights.shape[1]
        within, inputs = mixer(width), graph.activations(vectors)[0]
        balanced, factors = self._balance(vectors, output)
        with np.errstate(all="ignore"):
            feedback = ErrorFeedback(mix(inputs * factors, within), BLOCK)
        mixed = _mixed(graph, balanced, f"{vectors}.mixed", width, within)
        codes, scales = int4_blocks(self._weights, lambda rows: mix(rows / factors, within), feedback)
        halves = graph.weight(f"{name}.half_scales", scales, np.float16)  # They are widened once, as the model loads.
        widened = graph.node("Cast", [halves], f"{name}.scales", to=TensorProto.FLOAT)
        inputs = [mixed, graph.weight(f"{name}.codes", codes), widened]
        return _multiply_blocks(graph, inputs, output, self._weights.shape, bits=4)


def _mixed(
    graph: CalibratingWriter, vectors: str, output: str, width: int, within: Floats, across: Floats | None = None
) -> str:
    """The nodes that do what `mix` does. Matrices with one input share them."""
    if output in graph:
        return output
    size = len(within)
    groups = graph.node("Reshape", [vectors, graph.integers(-1, width // size, size)], f"{output}.groups")
    groups = graph.node("MatMul", [groups, graph.constant(f"mixer.{size}", within)], f"{output}.within")
    if across is not None:
        groups = graph.node("MatMul", [graph.constant(f"mixer.across.{width}", across), groups], f"{output}.across")
    return graph.node("Reshape", [groups, graph.integers(1, -1, width)], output)


def _multiply_blocks(
    graph: CalibratingWriter, inputs: list[str], output: str, shape: tuple[int, ...], bits: int
) -> str:
    # Accuracy level 4 rounds the activations to 8 bits, which selects the integer kernels.
    return graph.node(
        "MatMulNBits", inputs, output, N=shape[0], K=shape[1], bits=bits, block_size=BLOCK, accuracy_level=4
    )


@dataclass(frozen=True)
class Precision:
    """How each kind of matrix is stored. A `sensitive` one is where rounding moves the probabilities most.

    Error feedback needs more `calibration_tokens` than the balance does.
    """

    matrix: type[Matrix]
    sensitive: type[Matrix]
    table: type[Table]
    calibration_tokens: int = 256


MATRICES = {
    "int8": Precision(Int8Matrix, Int8Matrix, Int8Table),
    "int4": Precision(Int4Matrix, Int8Matrix, Int8Table, calibration_tokens=1024),
    "fp32": Precision(Float32Matrix, Float32Matrix, Float32Table),
}
