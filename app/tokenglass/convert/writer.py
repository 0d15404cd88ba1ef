"""Collects an ONNX graph's nodes, while its weights go straight to disk."""

import os
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_MICROSOFT = "com.microsoft"
_MICROSOFT_OPS = {
    "FastGelu",
    "GroupQueryAttention",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "QuickGelu",
    "SkipLayerNormalization",
    "SkipSimplifiedLayerNormalization",
}
_OPSET, _IR_VERSION = 21, 10
# ONNX Runtime maps the weights file. Large tensors start on Windows' mapping granularity, the coarsest there is.
_PAGE, _CACHE_LINE, _LARGE = 65_536, 64, 2**20
_SLAB = 2**24

Shape = Sequence[int | str]


class GraphWriter:
    """An ONNX graph that is being built. Every method returns the name of the value that it made."""

    def __init__(self, weights: BinaryIO, weights_name: str) -> None:
        self._weights = weights
        self._weights_name = weights_name
        self._graph = onnx.GraphProto(name="decoder")
        self._made: set[str] = set()

    def __contains__(self, name: str) -> bool:
        """Whether a node or a constant already has this name."""
        return name in self._made

    def input(self, name: str, dtype: type[np.generic], shape: Shape) -> str:
        self._graph.input.append(_value(name, dtype, shape))
        return name

    def output(self, name: str, shape: Shape) -> str:
        self._graph.output.append(_value(name, np.float32, shape))
        return name

    def constant(self, name: str, array: NDArray[Any]) -> str:
        """A small tensor, kept inside the graph where shape inference can read it. Each name is stored once."""
        if name not in self:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            self._made.add(name)
        return name

    def integers(self, *values: int) -> str:
        return self.constant(f"integers.{'.'.join(map(str, values))}", np.array(values, np.int64))

    def weight(self, name: str, array: NDArray[Any], dtype: type[np.generic] | None = None) -> str:
        """It is stored as `dtype`, and converted a slab at a time, so that no second copy is ever whole."""
        stored = np.dtype(dtype or array.dtype)
        length = array.size * stored.itemsize
        self._weights.write(bytes(-self._weights.tell() % (_PAGE if length >= _LARGE else _CACHE_LINE)))
        tensor = self._graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(stored),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        place = {"location": self._weights_name, "offset": self._weights.tell(), "length": length}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        for slab in np.array_split(np.atleast_1d(array), length // _SLAB + 1):
            self._weights.write(np.ascontiguousarray(slab, stored).data)
        return name

    def scale_rows(self, name: str, factors: NDArray[Any]) -> None:
        """Multiply each row of a weight that is already written by its factor."""
        tensor = next(tensor for tensor in reversed(self._graph.initializer) if tensor.name == name)
        place = {entry.key: entry.value for entry in tensor.external_data}
        self._weights.seek(int(place["offset"]))
        stored = np.frombuffer(
            self._weights.read(int(place["length"])), helper.tensor_dtype_to_np_dtype(tensor.data_type)
        )
        self._weights.seek(int(place["offset"]))
        self._weights.write((stored.reshape(len(factors), -1) * factors[:, None]).astype(stored.dtype).data)
        self._weights.seek(0, os.SEEK_END)

    def node(self, op: str, inputs: Sequence[str], output: str, *more_outputs: str, **attributes: Any) -> str:
        domain = _MICROSOFT if op in _MICROSOFT_OPS else ""
        node = helper.make_node(op, inputs, [output, *more_outputs], f"{op}:{output}", domain=domain, **attributes)
        self._graph.node.append(node)
        self._made.add(output)
        return output

    def serialise(self) -> bytes:
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_MICROSOFT, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="tokenglass")
        return bytes(model.SerializeToString())


def _value(name: str, dtype: type[np.generic], shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
