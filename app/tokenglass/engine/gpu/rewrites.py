"""Derives the graphs that GPUs need from the converted one. They all read the same weights file."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tokenglass.convert.quantise import BLOCK, ZERO_POINT

_ROUNDING = (".mixed.steps", ".mixed.rounded", "zero_points.shape", "zero_points")


def with_block_products(path: Path) -> onnx.ModelProto:
    """For any GPU.

    The CPU multiplies 8-bit matrices with MatMulIntegerToFloat, which GPUs lack. They get the same codes through
    MatMulNBits, with each row's scale repeated for its blocks. ONNX Runtime lays the codes out anew as it loads them.
    """
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    rebuilt = onnx.GraphProto()
    for node in graph.node:
        if node.op_type == "MatMulIntegerToFloat":
            _add_block_product(rebuilt, node, *shapes[node.input[1]])
        elif not node.output[0].endswith(_ROUNDING):
            rebuilt.node.append(node)
    graph.ClearField("node")
    graph.MergeFrom(rebuilt)
    return model


def _add_block_product(graph: onnx.GraphProto, product: onnx.NodeProto, inputs: int, outputs: int) -> None:
    rounded, codes, _, scales = product.input[:4]
    blocks = -(-inputs // BLOCK)

    def node(op: str, source: str, *constants: object, **attributes: Any) -> str:
        output = f"{source}.{op}"
        tensors = [numpy_helper.from_array(np.array(value), f"{output}.{n}") for n, value in enumerate(constants)]
        graph.initializer.extend(tensors)
        graph.node.append(
            helper.make_node(op, [source, *(tensor.name for tensor in tensors)], [output], output, **attributes)
        )
        return output

    # Flipping its top bit adds ZERO_POINT to a signed byte.
    rows = node("BitwiseXor", node("Cast", node("Transpose", codes), to=onnx.TensorProto.UINT8), np.uint8(ZERO_POINT))
    if inputs % BLOCK:
        rows = node("Pad", rows, [0, 0, 0, -inputs % BLOCK], np.uint8(ZERO_POINT))
    repeated = node("Expand", node("Reshape", scales, [-1, 1]), [outputs, blocks])
    operands = [rounded.removesuffix(".rounded"), node("Reshape", rows, [outputs, blocks, BLOCK]), repeated]
    layout: dict[str, Any] = {"K": inputs, "N": outputs, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
    graph.node.append(
        helper.make_node("MatMulNBits", operands, product.output, product.name, domain="com.microsoft", **layout)
    )


def with_half_attention(path: Path) -> bytes:
    """For CUDA, whose GroupQueryAttention has no fp32 kernel: attention and the cache become fp16.

    Everything else stays fp32. The residual stream of a trained model can pass fp16's limit of 65,504, and the
    matrices are as fast either way when each pass must read all their weights.
    """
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
