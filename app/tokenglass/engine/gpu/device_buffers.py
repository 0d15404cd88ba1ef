"""The buffers that hold a cache's keys and values in a GPU's memory.

ONNX Runtime can copy only whole tensors to and from a device, so two graphs of one node each read and write rows.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import NodeProto, TensorProto, helper

from tokenglass.engine.gpu.backend import Gpu
from tokenglass.engine.graphs.buffers import place
from tokenglass.errors import TokenglassError


class DeviceRows:
    """Makes buffers `[1, kv_heads, capacity, head_size]` on a device, and moves their rows."""

    def __init__(self, gpu: Gpu, kv_heads: int, head_size: int, dtype: DTypeLike) -> None:
        self._gpu, self._kv_heads, self._head_size, self._dtype = gpu, kv_heads, head_size, np.dtype(dtype)
        self.row_bytes = kv_heads * head_size * self._dtype.itemsize
        floats = helper.np_dtype_to_tensor_dtype(self._dtype)
        types = {"buffer": floats, "places": TensorProto.INT64, "rows": floats, "out": floats}
        gather = helper.make_node("Gather", ["buffer", "places"], ["out"], axis=2)
        scatter = helper.make_node("ScatterND", ["buffer", "places", "rows"], ["out"])
        self._gather, self._scatter = (gpu.open_small_session(one_node(node, types)) for node in (gather, scatter))

    def zeros(self, count: int, capacity: int) -> list[Any]:
        zeros = np.zeros(self._shape(capacity), self._dtype)
        with _explained():
            return [self._gpu.to_device(self._gather, zeros) for _ in range(count)]

    def fetch(self, buffer: Any, length: int) -> NDArray[np.float32]:
        """The first rows, in the computer's own memory: `[kv_heads, length, head_size]`."""
        rows = np.empty(self._shape(length), self._dtype)
        with _explained():
            binding = self._gather.io_binding()
            binding.bind_ortvalue_input("buffer", buffer)
            binding.bind_cpu_input("places", np.arange(length, dtype=np.int64))
            binding.bind_output("out", *place(rows))
            self._gather.run_with_iobinding(binding)
        return rows.reshape(rows.shape[1:]).astype(np.float32, copy=False)

    def copy_out(self, buffers: Sequence[Any], rows: range) -> list[Any]:
        """The copies stay on the device."""
        copies = self.zeros(len(buffers), len(rows))
        with _explained():
            binding = self._gather.io_binding()
            binding.bind_cpu_input("places", np.array(rows, np.int64))
            for buffer, copy in zip(buffers, copies, strict=True):
                binding.bind_ortvalue_input("buffer", buffer)
                binding.bind_ortvalue_output("out", copy)
                self._gather.run_with_iobinding(binding)
        return copies

    def copy_in(self, buffers: Sequence[Any], rows: range, copies: Sequence[Any]) -> None:
        places = np.stack(np.meshgrid([0], range(self._kv_heads), rows, indexing="ij"), axis=-1)
        with _explained():
            binding = self._scatter.io_binding()
            binding.bind_cpu_input("places", places.astype(np.int64))
            for buffer, copy in zip(buffers, copies, strict=True):
                # As the buffer is both input and output, only these rows are written.
                binding.bind_ortvalue_input("buffer", buffer)
                binding.bind_ortvalue_input("rows", copy)
                binding.bind_ortvalue_output("out", buffer)
                self._scatter.run_with_iobinding(binding)

    def _shape(self, rows: int) -> tuple[int, ...]:
        return 1, self._kv_heads, rows, self._head_size


def one_node(node: NodeProto, types: dict[str, Any]) -> bytes:
    """A graph of `node` alone. `types` gives each value's element type."""
    inputs, outputs = (
        [helper.make_tensor_value_info(name, types[name], None) for name in names if name]
        for names in (node.input, node.output)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], node.op_type, inputs, outputs)
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's exceptions have no common base.
        raise TokenglassError(
            f"The GPU could not hold or copy the cache. Try a shorter context, or the CPU. It said: {error}"
        ) from error
