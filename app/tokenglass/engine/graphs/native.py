"""A converted model on the native operators. docs/kernels.md describes its cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.graphs.buffers import CacheBuffers, Layout, place
from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.protocol import Floats
from tokenglass.engine.graphs.virtual_memory import SYSTEM_MEMORY, VirtualMemory
from tokenglass.engine.kernels.choice import KernelsUnavailableError
from tokenglass.engine.kernels.library import TILE, Library
from tokenglass.engine.kernels.plan_cache import plan_for
from tokenglass.engine.kernels.weights import pack_weights
from tokenglass.engine.runtime import open_with_operators, session_options


def open_native(
    path: Path, context: int, threads: int | None, library: Library, memory: VirtualMemory = SYSTEM_MEMORY
) -> "NativeGraph":
    """Raises `KernelsUnavailableError` if only ONNX Runtime's own operators can run this graph."""
    plan, options = plan_for(path, library), session_options(threads, path.parent)
    try:
        session = open_with_operators(plan.graph, options, library.path)
    except Exception as error:  # ONNX Runtime's exceptions have no common base.
        raise KernelsUnavailableError(f"ONNX Runtime refused the native operators: {error}") from error
    weights = pack_weights(plan, path.parent, library, options.intra_op_num_threads)
    return NativeGraph(session, context, weights, library, memory)


class NativeGraph(ConvertedGraph):
    """A rewritten graph's session, with its packed weights and an fp16 cache."""

    _rounds_one_token_differently = False

    def __init__(
        self, session: Any, context: int, weights: NDArray[np.uint8], library: Library, memory: VirtualMemory
    ) -> None:
        self._weights, self._library = weights, library
        super().__init__(session, context, memory)
        self._binding.bind_input("weights", *place(weights))

    def _make_cache(self, past: Sequence[Any]) -> None:
        shape = next(value.shape for value in self.session.get_inputs() if value.name == "cache")
        _, self.layers, kv_heads, _, tile_values = shape
        layout = Layout((-(-self.context // TILE), *shape[1:]), np.float16, axis=0, tile=TILE)
        self.buffers = CacheBuffers([layout], self._memory)
        (cache,) = self.buffers
        self.bytes_per_token = cache[0].nbytes // TILE
        self._binding.bind_input("cache", *place(cache))
        heads, size = (len(cache), self.layers, kv_heads, 2), tile_values // TILE
        self._keys = cache.reshape(*heads, size, TILE)[:, :, :, 0]
        self._values = cache.reshape(*heads, TILE, size)[:, :, :, 1]

    def twin(self, context: int) -> "NativeGraph":
        return NativeGraph(self.session, context, self._weights, self._library, self._memory)

    def with_hook_points(self, path: Path, threads: int | None) -> "NativeGraph":
        """A second session for the model in `path`, on the same packed weights."""
        from tokenglass.engine.graphs.hook_points import with_hook_points  # Launch does not wait for onnx.

        graph = with_hook_points(plan_for(path, self._library).graph)
        session = open_with_operators(graph, session_options(threads, path.parent), self._library.path)
        return NativeGraph(session, 1, self._weights, self._library, self._memory)

    def keys(self, layer: int, length: int) -> Floats:
        stored = self._keys[: self._tiles_for(length), layer]
        tiles, heads, size, _ = stored.shape
        keys = np.empty((heads, size, tiles, TILE), np.float32)
        self._library.widen(stored, keys.transpose(2, 0, 1, 3))
        return keys.reshape(heads, size, tiles * TILE).mT[:, :length]

    def values(self, layer: int, length: int) -> Floats:
        stored = self._values[: self._tiles_for(length), layer]
        tiles, heads, _, size = stored.shape
        values = np.empty((heads, tiles, TILE, size), np.float32)
        self._library.widen(stored, values.swapaxes(0, 1))
        return values.reshape(heads, tiles * TILE, size)[:, :length]

    def _tiles_for(self, length: int) -> int:
        self.buffers.commit(length)
        return -(-length // TILE)
