"""The two ways in which someone else's graph keeps its keys and values."""

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.graphs.buffers import CacheBuffers, Layout, place
from tokenglass.engine.graphs.virtual_memory import VirtualMemory
from tokenglass.library.onnx.description import ForeignModel

Arrays = dict[str, NDArray[Any]]


class SharedCache:
    """A cache that passes write in place: each buffer is both the past and the present, so nothing is copied."""

    def __init__(self, foreign: ForeignModel, session: Any, context: int, memory: VirtualMemory) -> None:
        self._session, self._logits = session, foreign.logits
        self.buffers = CacheBuffers(
            (Layout((1, t.heads, context, t.head_size), t.dtype) for t in foreign.cache), memory
        )
        self._binding = session.io_binding()
        self._binding.bind_output(self._logits)
        for tensor, buffer in zip(foreign.cache, self.buffers, strict=True):
            self._binding.bind_input(tensor.past, *place(buffer))
            self._binding.bind_output(tensor.present, *place(buffer))

    def run(self, inputs: Arrays, start: int, end: int, options: Any) -> NDArray[Any]:
        self.buffers.commit(end)
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        self._binding.bind_output(self._logits)  # Otherwise the last pass's array, of another shape, would be used.
        self._session.run_with_iobinding(self._binding, options)
        return np.array(self._binding.get_outputs()[0].numpy())

    def preserving(self, rows: slice) -> AbstractContextManager[None]:
        return self.buffers.preserving(rows)


class GrowingCache:
    """A cache that each pass returns whole, in new arrays that are the next one's past. It may have no arrays."""

    def __init__(self, foreign: ForeignModel, session: Any) -> None:
        self._session, self._tensors = session, foreign.cache
        self._outputs = [foreign.logits, *(tensor.present for tensor in foreign.cache)]
        self.buffers: list[NDArray[Any]] = [np.empty((1, t.heads, 0, t.head_size), t.dtype) for t in foreign.cache]

    def run(self, inputs: Arrays, start: int, end: int, options: Any) -> NDArray[Any]:
        pairs = zip(self._tensors, self.buffers, strict=True)
        past = {tensor.past: np.ascontiguousarray(buffer[:, :, :start]) for tensor, buffer in pairs}
        logits, *present = self._session.run(self._outputs, inputs | past, options)
        if any(buffer.shape[2] != end for buffer in present):
            raise ValueError(f"its cache does not keep one row for each of the {end:,} tokens.")
        self.buffers = present
        return np.asarray(logits)

    @contextlib.contextmanager
    def preserving(self, rows: slice) -> Iterator[None]:
        """No pass writes to its past, so it is enough to keep the arrays."""
        saved = self.buffers
        try:
            yield
        finally:
            self.buffers = saved
