"""A converted model on the native operators. docs/kernels.md describes its cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.graphs.buffers import CacheBuffers, Layout, place
from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.protocol import Floats, Inspection
from tokenglass.engine.graphs.virtual_memory import SYSTEM_MEMORY, VirtualMemory
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.kernels.choice import KernelsUnavailableError
from tokenglass.engine.kernels.library import TILE, Library
from tokenglass.engine.kernels.plan import plan_for
from tokenglass.engine.kernels.weights import pack_weights
from tokenglass.engine.runtime import open_with_operators, session_options


def open_native(path: Path, context: int, threads: int | None, library: Library) -> "NativeGraph":
    """Raises `KernelsUnavailableError` if only ONNX Runtime's own operators can run this graph."""
    plan, options = plan_for(path, library), session_options(threads, path.parent)
    try:
        session = open_with_operators(plan.graph, options, library.path)
    except Exception as error:  # ONNX Runtime's exceptions have no common base.
        raise KernelsUnavailableError(f"ONNX Runtime refused the native operators: {error}") from error
    return NativeGraph(session, context, pack_weights(plan, path.parent, library, options.intra_op_num_threads))


class NativeGraph(ConvertedGraph):
    """A rewritten graph's session, with its packed weights and an fp16 cache."""

    def __init__(
        self, session: Any, context: int, weights: NDArray[np.uint8], memory: VirtualMemory = SYSTEM_MEMORY
    ) -> None:
        self._weights = weights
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
        # Both are views, as [tiles, TILE, layers, kv_heads, head_size].
        heads, size = (len(cache), self.layers, kv_heads, 2), tile_values // TILE
        self._keys = cache.reshape(*heads, size, TILE)[:, :, :, 0].transpose(0, 4, 1, 2, 3)
        self._values = cache.reshape(*heads, TILE, size)[:, :, :, 1].transpose(0, 3, 1, 2, 4)

    def twin(self, context: int) -> "NativeGraph":
        return NativeGraph(self.session, context, self._weights, self._memory)

    def keys(self, layer: int, length: int) -> Floats:
        return _widened(self._keys, layer, length)

    def values(self, layer: int, length: int) -> Floats:
        return _widened(self._values, layer, length)

    def run(
        self,
        ids: Sequence[int],
        start: int,
        interrupt: Interrupt,
        *,
        stepped: bool,
        logit_rows: Sequence[int],
        inspect_rows: Sequence[int] = (),
    ) -> Inspection:
        # One token rounds here as it does in any pass, so it never needs a companion.
        return super().run(ids, start, interrupt, stepped=True, logit_rows=logit_rows, inspect_rows=inspect_rows)


def _widened(tiles: NDArray[np.float16], layer: int, length: int) -> Floats:
    by_head = tiles[: -(-length // TILE), :, layer].transpose(2, 0, 1, 3).astype(np.float32, order="C")
    return by_head.reshape(len(by_head), -1, by_head.shape[-1])[:, :length]
