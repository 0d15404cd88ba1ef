"""Reads an ONNX file's structure, and leaves the weights that are stored in it on the disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from tokenglass.errors import DamagedModelError
from tokenglass.library.refusals import refuse_by_content

# Field numbers in onnx.proto, and protobuf's wire types.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


@dataclass(frozen=True)
class OnnxFile:
    """The main graph's initializers have no `raw_data`. `offsets` says where in the file it starts, by name."""

    model: onnx.ModelProto
    offsets: dict[str, int]


def read_onnx(path: Path) -> OnnxFile:
    """`onnx.load` would hold a file of up to 2 GiB in memory twice."""
    refuse_by_content(path)
    model = onnx.ModelProto()
    offsets: dict[str, int] = {}
    try:
        with path.open("rb") as file:
            for graph_end in _split(file, path.stat().st_size, _GRAPH, model):
                for tensor_end in _split(file, graph_end, _INITIALIZER, model.graph):
                    tensor = model.graph.initializer.add()
                    starts = [file.tell() for _ in _split(file, tensor_end, _RAW_DATA, tensor)]
                    if starts:
                        offsets[tensor.name] = starts[-1]
        if not model.graph.node or not model.opset_import:
            raise DecodeError
    except DecodeError as error:
        raise DamagedModelError(f"{path} is damaged or incomplete. Download or export it again.") from error
    return OnnxFile(model, offsets)


def walk(message: Any) -> Iterator[Any]:
    """Every node and tensor at any depth: in branches, functions, attributes and sparse tensors too."""
    if isinstance(message, onnx.NodeProto | onnx.TensorProto):
        yield message
    if isinstance(message, onnx.TensorProto | onnx.ValueInfoProto):
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from walk(child)


def _split(file: BinaryIO, end: int, number: int, message: Any) -> Iterator[int]:
    """Merge the fields up to `end` into `message`, but stop at each field `number` and yield where it ends."""
    kept = bytearray()
    while (start := file.tell()) < end:
        tag = _varint(file)
        kind = tag & 7
        if kind == _VARINT:
            _varint(file)
        elif kind != _SIZED and kind not in _FIXED_SIZES:
            raise DecodeError
        size = _varint(file) if kind == _SIZED else _FIXED_SIZES.get(kind, 0)
        stop = file.tell() + size
        if stop > end:
            raise DecodeError
        if tag == number << 3 | _SIZED:
            yield stop
            file.seek(stop)
        else:
            file.seek(start)
            kept += file.read(stop - start)
    message.MergeFromString(bytes(kept))


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise DecodeError
