"""Reads the embedding table of someone else's graph from its file, a few rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from tokenglass.convert.table import StoredTable, Vectors
from tokenglass.errors import DamagedModelError, InputError
from tokenglass.library.confinement import relative
from tokenglass.library.onnx_file import OnnxFile, read_onnx, walk

_CHUNK_VALUES = 2**17


def open_table(graph_file: Path) -> "StoredTable | ExportedTable":
    file = read_onnx(graph_file)
    return StoredTable(graph_file) if file.model.producer_name == "tokenglass" else ExportedTable(graph_file, file)


class ExportedTable:
    """The tensor that the graph looks the token IDs up in, if it is stored in fp32 or fp16."""

    def __init__(self, graph_file: Path, file: OnnxFile) -> None:
        tensor = _table(file.model)
        place = {entry.key: entry.value for entry in tensor.external_data} if tensor else {}
        if tensor is None or not (place or tensor.name in file.offsets):
            raise InputError(
                "This ONNX export keeps its embeddings quantised or rearranged, so they cannot be shown. "
                "To see them, open the model's safetensors, or an export in fp32 or fp16."
            )
        self._path = graph_file.parent / relative(place["location"], graph_file.name) if place else graph_file
        self._offset = int(place.get("offset", 0)) if place else file.offsets[tensor.name]
        self._dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        self.size: int = tensor.dims[0]
        self.dimension: int = tensor.dims[1]

    def look_up(self, ids: Sequence[int]) -> Vectors:
        """`[tokens, dimension]`"""
        with self._path.open("rb", buffering=0) as file:
            return np.concatenate([self._read(file, token, 1) for token in ids])

    def chunks(self) -> Iterator[tuple[slice, Vectors]]:
        rows = max(_CHUNK_VALUES // self.dimension, 1)
        with self._path.open("rb", buffering=0) as file:
            for start in range(0, self.size, rows):
                count = min(rows, self.size - start)
                yield slice(start, start + count), self._read(file, start, count)

    def mix(self, vectors: Vectors) -> Vectors:
        """Rows are stored as they are."""
        return vectors

    def _read(self, file: Any, start: int, count: int) -> Vectors:
        rows: NDArray[Any] = np.empty((count, self.dimension), self._dtype)
        file.seek(self._offset + start * self.dimension * rows.itemsize)
        if file.readinto(rows) != rows.nbytes:
            raise DamagedModelError(f"{self._path} is cut short. Download or export the model again.")
        return rows.astype(np.float32, copy=False)


def _table(model: onnx.ModelProto) -> TensorProto | None:
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    ids = {"input_ids"}
    for node in walk(model.graph):
        if not isinstance(node, onnx.NodeProto) or not ids.intersection(node.input):
            continue
        if node.op_type in ("Reshape", "Cast", "Identity") and node.input[0] in ids:
            ids.add(node.output[0])
        elif node.op_type == "Gather" and not any(attribute.i for attribute in node.attribute):
            tensor = stored.get(node.input[0])
            if tensor and len(tensor.dims) == 2 and tensor.data_type in (TensorProto.FLOAT, TensorProto.FLOAT16):
                return tensor
    return None
