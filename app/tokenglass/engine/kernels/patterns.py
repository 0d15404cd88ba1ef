"""Recognises the nodes that convert/matrices.py writes for a product, by how they are connected."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from tokenglass.convert.mixing import GROUP, WIDE_GROUP, mixer
from tokenglass.convert.quantise import ZERO_POINT
from tokenglass.engine.kernels.library import BLOCK, Activation, Format, Matrix
from tokenglass.engine.kernels.plan import Stored


class MismatchError(Exception):
    """The nodes are not those of the pattern."""


@dataclass(frozen=True)
class Mixing:
    """A mixing of `vectors`: in groups, and then by the constant `across` if one is named."""

    vectors: str
    width: int
    group: int
    across: str = ""


@dataclass(frozen=True)
class Product:
    """What one Product node computes. A gated pair has two `parts` and two `biases`. An empty name is no value."""

    matrix: Matrix
    mixing: Mixing
    factors: str
    parts: tuple[tuple[Stored, Stored], ...]
    biases: tuple[str, ...] = ("",)
    activation: Activation = Activation.IDENTITY


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def expect(condition: object) -> None:
    if not condition:
        raise MismatchError


class Patterns:
    """The patterns in a graph. Each public method says how a named value is computed, or raises `MismatchError`."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._makers = {output: node for node in graph.node for output in node.output if output}
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._groups: dict[str, int] = {}

    def product(self, value: str) -> Product:
        """A quantised product, with whichever of a bias, an activation and a gate follow it."""
        expect(value in self._makers)
        node = self._makers[value]
        match node.op_type, list(node.input):
            case "MatMulIntegerToFloat", [rounded, codes, steps, scales, zero_point]:
                expect(self._constant(zero_point).tolist() == ZERO_POINT)
                return self._by_rows(rounded, steps, codes, scales)
            case "MatMulNBits", [mixed, codes, scales]:
                return self._by_blocks(mixed, codes, scales, attributes(node))
            case "Add", [product, bias] if bias in self._tensors:
                plain = self._linear(product)
                expect(plain.biases == ("",) and self._is_vector(bias, plain.matrix.outputs))
                return replace(plain, biases=(bias,))
            case (("QuickGelu" | "Gelu" | "FastGelu"), [product]):
                return replace(self._linear(product), activation=_activation(node))
            case "Mul", [first, second]:
                gate, other = self.product(first), self._linear(second)
                expect((gate.matrix, gate.mixing, gate.factors) == (other.matrix, other.mixing, other.factors))
                pair = replace(gate.matrix, gated=True)
                return replace(gate, matrix=pair, parts=gate.parts + other.parts, biases=gate.biases + other.biases)
        raise MismatchError

    def mixing(self, value: str) -> Mixing:
        mixed, shape = self._inputs(value, "Reshape", 2)
        groups, within = self._inputs(mixed, "MatMul", 2)
        across = ""
        if groups in self._tensors:
            across = groups
            groups, within = self._inputs(within, "MatMul", 2)
        vectors, grouped_shape = self._inputs(groups, "Reshape", 2)
        group = self._group(within)
        match self._constant(grouped_shape).tolist(), self._constant(shape).tolist():
            case [-1, count, size], [1, -1, width] if size == group and count * size == width:
                return Mixing(vectors, width, group, across)
        raise MismatchError

    def _linear(self, value: str) -> Product:
        product = self.product(value)
        expect(product.activation == Activation.IDENTITY and not product.matrix.gated)
        return product

    def _by_rows(self, rounded: str, steps: str, codes: str, scales: str) -> Product:
        mixed, divisors, zero_points = self._inputs(rounded, "QuantizeLinear", 3)
        mixing = self.mixing(mixed)
        measured, axes = self._inputs(steps, "ReduceL2", 2)
        expect(mixing.across and divisors == steps and measured == mixing.vectors)
        expect(self._constant(axes).tolist() == [2] and self._inputs(zero_points, "ConstantOfShape", 1))
        filling = attributes(self._makers[zero_points]).get("value")
        expect(filling is not None and numpy_helper.to_array(filling).tolist() == [ZERO_POINT])
        expect(codes in self._tensors and len(self._tensors[codes].dims) == 2)
        matrix = Matrix(Format.ROWS_8, mixing.width, self._tensors[codes].dims[1])
        stored_codes = self._stored(codes, TensorProto.INT8, [matrix.inputs, matrix.outputs])
        return self._balanced(matrix, mixing, stored_codes, self._stored(scales, TensorProto.FLOAT, [matrix.outputs]))

    def _by_blocks(self, mixed: str, codes: str, scales: str, given: dict[str, Any]) -> Product:
        mixing, bits = self.mixing(mixed), given.get("bits", 4)
        expect(not mixing.across and mixing.group <= GROUP and bits in (4, 8))
        expect(given.get("block_size") == BLOCK and given.get("K") == mixing.width)
        matrix = Matrix(Format.BLOCKS_4 if bits == 4 else Format.BLOCKS_8, mixing.width, given.get("N", 0))
        shape, scale_type = [matrix.outputs, -(-matrix.inputs // BLOCK)], TensorProto.FLOAT
        if scales not in self._tensors:
            (scales,), scale_type = self._inputs(scales, "Cast", 1), TensorProto.FLOAT16
        stored_codes = self._stored(codes, TensorProto.UINT8, [*shape, BLOCK * bits // 8])
        return self._balanced(matrix, mixing, stored_codes, self._stored(scales, scale_type, shape))

    def _balanced(self, matrix: Matrix, mixing: Mixing, codes: Stored, scales: Stored) -> Product:
        """It takes in the multiplication that balances the inputs, if there is one."""
        maker, factors = self._makers.get(mixing.vectors), ""
        if maker and maker.op_type == "Mul" and self._is_vector(maker.input[-1], matrix.inputs):
            mixing, factors = replace(mixing, vectors=maker.input[0]), maker.input[-1]
        return Product(matrix, mixing, factors, ((codes, scales),))

    def _inputs(self, value: str, op: str, count: int) -> list[str]:
        node = self._makers.get(value)
        if node is None or node.op_type != op or len(node.input) != count:
            raise MismatchError
        return list(node.input)

    def _constant(self, name: str) -> Any:
        expect(name in self._tensors and not self._tensors[name].external_data)
        return numpy_helper.to_array(self._tensors[name])

    def _is_vector(self, name: str, size: int) -> bool:
        return name in self._tensors and self._tensors[name].dims == [size]

    def _group(self, name: str) -> int:
        """The size of the Hadamard matrix that this constant is."""
        if name not in self._groups:
            matrix = self._constant(name)
            expect(matrix.ndim == 2 and np.array_equal(matrix, mixer(len(matrix), WIDE_GROUP)))
            self._groups[name] = len(matrix)
        return self._groups[name]

    def _stored(self, name: str, data_type: int, shape: list[int]) -> Stored:
        expect(name in self._tensors)
        tensor = self._tensors[name]
        place = {entry.key: entry.value for entry in tensor.external_data}
        file, offset = place.get("location", ""), place.get("offset", "0")
        expect(tensor.data_type == data_type and tensor.dims == shape)
        expect(file and offset.isdecimal())
        return Stored(file, int(offset), helper.tensor_dtype_to_np_dtype(data_type).name)


def _activation(node: NodeProto) -> Activation:
    match node.op_type, attributes(node):
        case "QuickGelu", {"alpha": 1.0}:
            return Activation.SILU
        case ("FastGelu", _) | ("Gelu", {"approximate": b"tanh"}):
            return Activation.GELU_TANH
        case "Gelu", _:
            return Activation.GELU
    raise MismatchError
