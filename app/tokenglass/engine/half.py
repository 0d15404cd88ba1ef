"""Derives the graph that CUDA needs from the converted one. Both read the same weights file.

CUDA's GroupQueryAttention has no fp32 kernel, so attention and the cache become fp16. Everything else stays fp32:
the residual stream of a trained model can pass fp16's limit of 65,504, and the matrices are as fast either way
when each pass must read all their weights.
"""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

from tokenglass.engine.blockwise import with_block_products


def with_half_attention(path: Path) -> bytes:
    model = with_block_products(path)
    graph = model.graph
    cache = set()
    for value in (*graph.input, *graph.output):
        if value.name.startswith(("past.", "present.")):
            value.type.tensor_type.elem_type = TensorProto.FLOAT16
            cache.add(value.name)
    as_they_are = {"", "last_position", "total_length", *cache}
    nodes, cast = [], set()
    for node in graph.node:
        if node.op_type != "GroupQueryAttention":
            nodes.append(node)
            continue
        for index, name in enumerate(node.input):
            if name not in as_they_are:
                node.input[index] = f"{name}.half"
                if name not in cast:  # Layers share their rotary tables.
                    nodes.append(_cast(name, f"{name}.half", TensorProto.FLOAT16))
                    cast.add(name)
        attended = node.output[0]
        node.output[0] = f"{attended}.half"
        nodes += [node, _cast(node.output[0], attended, TensorProto.FLOAT)]
    rebuilt = onnx.GraphProto(node=nodes)
    graph.ClearField("node")
    graph.node.extend(rebuilt.node)
    return bytes(model.SerializeToString())


def _cast(source: str, target: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], f"Cast:{target}", to=to)
