"""Derives the graph that GPUs need from the converted one. Both read the same weights file.

The CPU multiplies 8-bit matrices with MatMulIntegerToFloat, which GPUs lack. They get the same codes through
MatMulNBits, with each row's scale repeated for its blocks. ONNX Runtime lays the codes out anew as it loads them.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tokenglass.convert.quantise import BLOCK, ZERO_POINT

_ROUNDING = (".mixed.steps", ".mixed.rounded", "zero_points.shape", "zero_points")


def with_block_products(path: Path) -> onnx.ModelProto:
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
