"""Reads the embedding table or the output head back from a converted model's weights file, a few rows at a time."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray

from tokenglass.convert.mixing import mix, mixer
from tokenglass.convert.quantise import ZERO_POINT
from tokenglass.errors import DamagedModelError, TokenglassError

Vectors = NDArray[np.float32]

# A chunk stays in the processor's cache from being read to being used.
_CHUNK_VALUES = 2**17


class StoredTable:
    """The embedding table, or the output `head`, which in many models is the same table.

    It is read and not mapped: a second mapping would count again in the process's memory.
    """

    def __init__(self, graph_file: Path, *, head: bool = False) -> None:
        graph = onnx.load(graph_file, load_external_data=False).graph
        found = {tensor.name: tensor for tensor in graph.initializer}
        name = "head" if head and found.keys() & {"head", "head.codes"} else "embedding"
        values = found.get(name, found.get(f"{name}.codes"))
        states = next((output for output in graph.output if output.name == "states"), None)
        if values is None or states is None:
            raise TokenglassError("This model's file has no embedding table that can be read, so none can be shown.")
        self._values = _Rows(values)
        self._scales = _Rows(found[f"{name}.scales"]) if f"{name}.scales" in found else None
        self._path = graph_file.with_name(self._values.file_name)
        self.size: int = values.dims[0]
        self.dimension: int = states.type.tensor_type.shape.dim[-1].dim_value

    def look_up(self, ids: Sequence[int]) -> Vectors:
        """The vectors that the graph starts from, `[tokens, dimension]`."""
        with self._path.open("rb", buffering=0) as file:
            return self.mix(np.concatenate([self._read(file, token, 1) for token in ids]))

    def chunks(self) -> Iterator[tuple[slice, Vectors]]:
        """Every row as it is stored. Compare them with vectors that went through `mix`."""
        rows = max(_CHUNK_VALUES // self.dimension, 1)
        with self._path.open("rb", buffering=0) as file:
            for start in range(0, self.size, rows):
                count = min(rows, self.size - start)
                yield slice(start, start + count), self._read(file, start, count)

    def mean(self) -> Vectors:
        """The mean of all rows, `[dimension]`."""
        total = np.sum([rows.sum(axis=0) for _, rows in self.chunks()], axis=0, dtype=np.float64)
        return self.mix(np.array([total / self.size], np.float32)).reshape(-1)

    def mix(self, vectors: Vectors) -> Vectors:
        """To the stored form of `[rows, dimension]`, and back from it. Lengths and angles stay as they are."""
        return vectors if self._scales is None else mix(vectors, mixer(self.dimension))

    def _read(self, file: BinaryIO, start: int, count: int) -> Vectors:
        stored = self._values.read(file, start, count)
        if self._scales is None:
            return stored
        stored -= ZERO_POINT  # This wraps around, which makes the codes signed bytes.
        values = stored.view(np.int8).astype(np.float32)
        values *= self._scales.read(file, start, count)[..., None]
        return values.reshape(count, -1)[:, : self.dimension]


class _Rows:
    """Where a tensor's rows are in the weights file."""

    def __init__(self, tensor: onnx.TensorProto) -> None:
        place = {entry.key: entry.value for entry in tensor.external_data}
        self.file_name, self._offset = Path(place["location"]).name, int(place["offset"])
        self._shape = tuple(tensor.dims[1:])
        self._dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)

    def read(self, file: Any, start: int, count: int) -> NDArray[Any]:
        rows = np.empty((count, *self._shape), self._dtype)
        file.seek(self._offset + start * math.prod(self._shape) * rows.itemsize)
        if file.readinto(rows) != rows.nbytes:
            raise DamagedModelError(f"{self.file_name} is cut short. Convert or download the model again.")
        return rows
