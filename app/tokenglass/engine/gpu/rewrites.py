"""Rewrites a converted graph, in memory, into what GPUs need."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from tokenglass.convert.quantise import BLOCK, ZERO_POINT
from tokenglass.engine.graphs.structure import read_tensor

_ROW_PRODUCT = "MatMulIntegerToFloat"
_ROUNDING = (".mixed.steps", ".mixed.rounded", "zero_points.shape", "zero_points")
_ALIGNMENT = 64


def has_row_products(graph: onnx.GraphProto) -> bool:
    """Whether it multiplies 8-bit matrices with MatMulIntegerToFloat, which GPUs lack."""
    return any(node.op_type == _ROW_PRODUCT for node in graph.node)


def use_block_products(graph: onnx.GraphProto, folder: Path, target: Path) -> None:
    """For any GPU: MatMulNBits gets the same codes, with each row's scale repeated for its blocks.

    The weights are read from `folder` and written to the new file `target`, one at a time, and ONNX Runtime then takes
    them one at a time. Left to lay them out itself, it would hold several copies of all of them.
    """
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.external_data}
    kept = onnx.GraphProto()
    with target.open("wb") as file:
        for node in graph.node:
            if node.op_type == _ROW_PRODUCT:
                codes, scales = stored.pop(node.input[1]), stored.pop(node.input[3])
                inputs, outputs = codes.dims
                blocks = _in_blocks(read_tensor(codes, folder))
                _write(codes, blocks, file)
                _write(
                    scales, np.repeat(read_tensor(scales, folder).reshape(outputs, 1), blocks.shape[1], axis=1), file
                )
                kept.node.append(_block_product(node, inputs, outputs))
            elif not node.output[0].endswith(_ROUNDING):
                kept.node.append(node)
        for tensor in stored.values():  # A graph's weights must all lie in one folder.
            _write(tensor, read_tensor(tensor, folder), file)
    graph.ClearField("node")
    graph.node.extend(kept.node)


def _in_blocks(codes: NDArray[np.int8]) -> NDArray[np.uint8]:
    """From signed `[inputs, outputs]` to unsigned `[outputs, blocks, BLOCK]`."""
    inputs, outputs = codes.shape
    rows = np.zeros((outputs, inputs + -inputs % BLOCK), np.uint8)
    rows[:, :inputs] = codes.view(np.uint8).T
    rows ^= ZERO_POINT  # Flipping its top bit adds ZERO_POINT to a signed byte.
    return rows.reshape(outputs, -1, BLOCK)


def _block_product(product: onnx.NodeProto, inputs: int, outputs: int) -> onnx.NodeProto:
    rounded, codes, _, scales = product.input[:4]
    operands = [rounded.removesuffix(".rounded"), codes, scales]
    layout: dict[str, Any] = {"K": inputs, "N": outputs, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
    return helper.make_node("MatMulNBits", operands, product.output, product.name, domain="com.microsoft", **layout)


def _write(tensor: TensorProto, array: NDArray[Any], file: BinaryIO) -> None:
    """Append `array` to `file`, and make `tensor` describe it."""
    file.write(bytes(-file.tell() % _ALIGNMENT))
    tensor.dims[:], tensor.data_type = array.shape, helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor.ClearField("external_data")
    for key, value in {"location": Path(file.name).name, "offset": file.tell(), "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(array.data)


def use_half_attention(graph: onnx.GraphProto) -> None:
    """For CUDA, whose GroupQueryAttention has no fp32 kernel: attention and the cache become fp16.

    Everything else stays fp32. The residual stream of a trained model can pass fp16's limit of 65,504, and the
    matrices are as fast either way when each pass must read all their weights.
    """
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


def _cast(source: str, target: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], f"Cast:{target}", to=to)
