"""Checks a GPU's sliding-window attention. A model's own window is too long for the probe to reach its end."""

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import TensorProto, helper

from tokenglass.engine.buffers import place
from tokenglass.engine.device_buffers import DeviceRows, one_node
from tokenglass.engine.graph import Floats
from tokenglass.engine.runtime import open_small_session

_WINDOW, _PASSES = 8, (40, 4, 1)
_TOLERANCE = 0.02  # fp16 rounds by a tenth of this. One key too many or too few moves a result by ten times as much.


def window_fault(graph: onnx.GraphProto, device: str, dtype: DTypeLike) -> str:
    """What is wrong, or nothing. Heads of the shape that `graph` has attend to random vectors, in a short window."""
    for node in graph.node:
        figures = {attribute.name: attribute.i for attribute in node.attribute}
        if node.op_type == "GroupQueryAttention" and figures.get("local_window_size", -1) > 0:
            past = next(value for value in graph.input if value.name == node.input[3])
            shape = figures["num_heads"], figures["kv_num_heads"], past.type.tensor_type.shape.dim[3].dim_value
            gap = np.abs(_attend(*shape, device, dtype) - _attend(*shape, "cpu", np.float32)).max()
            return "" if gap < _TOLERANCE else "Its sliding-window attention differs from the CPU's."
    return ""


def _attend(heads: int, kv_heads: int, head_size: int, device: str, dtype: DTypeLike) -> Floats:
    node = helper.make_node(
        "GroupQueryAttention",
        ["qkv", "", "", "past.key", "past.value", "last_position", "total_length"],
        ["attended", "present.key", "present.value"],
        domain="com.microsoft",
        num_heads=heads,
        kv_num_heads=kv_heads,
        local_window_size=_WINDOW,
    )
    types = dict.fromkeys([*node.input, *node.output], helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    types |= {"last_position": TensorProto.INT32, "total_length": TensorProto.INT32}
    session = open_small_session(one_node(node, types), device)
    binding = session.io_binding()
    for part, buffer in zip(("key", "value"), DeviceRows(device, kv_heads, head_size, dtype).zeros(2, 64), strict=True):
        binding.bind_ortvalue_input(f"past.{part}", buffer)
        binding.bind_ortvalue_output(f"present.{part}", buffer)
    random, total, results = np.random.default_rng(0), 0, []
    for count in _PASSES:
        total += count
        qkv = random.standard_normal((1, count, (heads + 2 * kv_heads) * head_size))
        binding.bind_cpu_input("qkv", qkv.astype(dtype))
        binding.bind_cpu_input("last_position", np.array([total - 1], np.int32))
        binding.bind_cpu_input("total_length", np.array(total, np.int32))
        results.append(np.empty((1, count, heads * head_size), dtype))
        binding.bind_output("attended", *place(results[-1]))
        session.run_with_iobinding(binding)
    return np.concatenate(results, axis=1, dtype=np.float32)
