"""Reads the embedding table of someone else's graph from its file, a few rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from tokenglass.convert.table import StoredTable, Vectors
from tokenglass.errors import DamagedModelError, InputError
from tokenglass.library.confinement import relative
from tokenglass.library.onnx.file import OnnxFile, read_onnx, walk

_CHUNK_VALUES = 2**20


def open_table(graph_file: Path) -> "StoredTable | ForeignTable":
    file = read_onnx(graph_file)
    return StoredTable(graph_file) if file.model.producer_name == "tokenglass" else ForeignTable(graph_file, file)


class ForeignTable:
    """The tensor that the graph looks the token IDs up in, if it is stored in fp32 or fp16."""

    def __init__(self, graph_file: Path, file: OnnxFile) -> None:
        tensor, self._transposed = _table(file.model)
        place = {entry.key: entry.value for entry in tensor.external_data} if tensor else {}
        if tensor is None or not (place or tensor.name in file.offsets):
            raise InputError(
                "This ONNX export keeps its embeddings quantised or rearranged, so they cannot be shown. "
                "To see them, open the model's safetensors, or an export in fp32 or fp16."
            )
        self._path = graph_file.parent / relative(place["location"], graph_file.name) if place else graph_file
        self._offset = int(place.get("offset", 0)) if place else file.offsets[tensor.name]
        self._dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        self._shape: tuple[int, ...] = tuple(tensor.dims)
        self.size, self.dimension = self._shape[::-1] if self._transposed else self._shape

    def look_up(self, ids: Sequence[int]) -> Vectors:
        """`[tokens, dimension]`"""
        return self._read(list(ids))

    def chunks(self) -> Iterator[tuple[slice, Vectors]]:
        count = max(_CHUNK_VALUES // self.dimension, 1)
        for start in range(0, self.size, count):
            rows = slice(start, min(start + count, self.size))
            yield rows, self._read(rows)

    def mix(self, vectors: Vectors) -> Vectors:
        """Rows are stored as they are."""
        return vectors

    def _read(self, rows: slice | list[int]) -> Vectors:
        """The file is mapped for one read only, since its pages would count again in the process's memory."""
        try:
            table = np.memmap(self._path, self._dtype, "r", self._offset, self._shape)
        except ValueError as error:
            raise DamagedModelError(f"{self._path} is cut short. Download or export the model again.") from error
        return np.array((table.T if self._transposed else table)[rows], np.float32, order="C")


def _table(model: onnx.ModelProto) -> tuple[TensorProto | None, bool]:
    """And whether it is transposed: where embeddings are tied, onnxruntime-genai stores only the head's matrix."""
    tables = {
        tensor.name: (tensor, False)
        for tensor in model.graph.initializer
        if len(tensor.dims) == 2 and tensor.data_type in (TensorProto.FLOAT, TensorProto.FLOAT16)
    }
    ids = {"input_ids"}
    for node in walk(model.graph):
        if not isinstance(node, onnx.NodeProto) or not node.input:
            continue
        first = node.input[0]
        if node.op_type in ("Reshape", "Cast", "Identity") and first in ids:
            ids.add(node.output[0])
        elif node.op_type == "Transpose" and first in tables:
            tables[node.output[0]] = tables[first][0], not tables[first][1]
        elif node.op_type == "Gather" and first in tables and node.input[1] in ids:
            return tables[first]
    return None, False
