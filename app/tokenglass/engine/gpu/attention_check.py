"""Checks a GPU's attention alone against the CPU's, on random vectors, with heads of a model's shape."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from tokenglass.engine.gpu.backend import Gpu
from tokenglass.engine.gpu.device_buffers import one_node
from tokenglass.engine.graphs.buffers import place
from tokenglass.engine.graphs.protocol import Floats
from tokenglass.engine.placement import DeviceError
from tokenglass.engine.runtime import copy_to, open_on_cpu, session_options

# From 32 tokens on, WebGPU takes another kernel, which gives wrong numbers on lavapipe and perhaps elsewhere.
SHORT_PASS = 31
_LONG_PASSES, _SHORT_PASSES = (64, 40, 4, 1), (SHORT_PASS, 22, 4, 1)
_CAPACITY = 128
_NO_WINDOW, _WINDOW = -1, 8  # A model's own window is too long for a quick check to reach its end.
_TOLERANCE = 0.02  # fp16 rounds by a tenth of this. One key too many or too few moves a result by ten times as much.


def longest_sound_pass(graph: onnx.GraphProto, gpu: Gpu) -> int:
    """How many tokens a pass may have, or 0 for any number. Raises `DeviceError` if short passes are wrong too."""
    nodes = [node for node in graph.node if node.op_type == "GroupQueryAttention"]
    layers = [{attribute.name: attribute.i for attribute in node.attribute} for node in nodes]
    past = next(value for value in graph.input if value.name.startswith("past."))
    shape = layers[0]["num_heads"], layers[0]["kv_num_heads"], past.type.tensor_type.shape.dim[3].dim_value
    sliding = any(layer.get("local_window_size", _NO_WINDOW) > 0 for layer in layers)
    for longest, passes in ((0, _LONG_PASSES), (SHORT_PASS, _SHORT_PASSES)):
        gaps = (
            np.abs(_attend(gpu, *shape, window, passes) - _attend(None, *shape, window, passes)).max()
            for window in ([_NO_WINDOW, _WINDOW] if sliding else [_NO_WINDOW])
        )
        if all(gap < _TOLERANCE for gap in gaps):
            return longest
    raise DeviceError("Its attention gives other numbers than the CPU's.")


def _attend(gpu: Gpu | None, heads: int, kv_heads: int, head_size: int, window: int, passes: tuple[int, ...]) -> Floats:
    """With no `gpu`, on the CPU."""
    dtype = np.float16 if gpu and gpu.backend.half_attention else np.float32
    node = helper.make_node(
        "GroupQueryAttention",
        ["qkv", "", "", "past.key", "past.value", "last_position", "total_length"],
        ["attended", "present.key", "present.value"],
        domain="com.microsoft",
        num_heads=heads,
        kv_num_heads=kv_heads,
        local_window_size=window,
    )
    types = dict.fromkeys([*node.input, *node.output], helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    types |= {"last_position": TensorProto.INT32, "total_length": TensorProto.INT32}
    graph = one_node(node, types)
    session = gpu.open_small_session(graph) if gpu else open_on_cpu(graph, session_options(threads=1))
    binding = session.io_binding()
    zeros = np.zeros((1, kv_heads, _CAPACITY, head_size), dtype)
    buffers = [gpu.to_device(session, zeros) if gpu else copy_to("cpu", zeros) for _ in range(2)]
    for part, buffer in zip(("key", "value"), buffers, strict=True):
        binding.bind_ortvalue_input(f"past.{part}", buffer)
        binding.bind_ortvalue_output(f"present.{part}", buffer)
    random, total, results = np.random.default_rng(0), 0, []
    for count in passes:
        total += count
        qkv = random.standard_normal((1, count, (heads + 2 * kv_heads) * head_size))
        binding.bind_cpu_input("qkv", qkv.astype(dtype))
        binding.bind_cpu_input("last_position", np.array([total - 1], np.int32))
        binding.bind_cpu_input("total_length", np.array(total, np.int32))
        results.append(np.empty((1, count, heads * head_size), dtype))
        binding.bind_output("attended", *place(results[-1]))
        session.run_with_iobinding(binding)
    return np.concatenate(results, axis=1, dtype=np.float32)
