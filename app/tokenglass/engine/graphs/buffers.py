"""The buffers that hold a cache's keys and values in the computer's own memory."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tokenglass.engine.graphs.virtual_memory import SYSTEM_MEMORY, VirtualMemory
from tokenglass.errors import TokenglassError

# Committing takes a system call for each head of each buffer, so it is done for this many positions at a time.
COMMIT_STEP = 128


@dataclass(frozen=True)
class Layout:
    """The form of one buffer. Positions run along `axis`, and each index there holds `tile` of them."""

    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32
    axis: int = 2
    tile: int = 1

    def indices(self, positions: range) -> slice:
        """The indices along `axis` that hold these positions."""
        return slice(positions.start // self.tile, min(-(-positions.stop // self.tile), self.shape[self.axis]))


class CacheBuffers:
    """Arrays with addresses for a whole context, which never move and take memory only as they fill.

    Call `commit` before anything reads or writes a position. On Windows, touching one beyond that ends the process.
    """

    def __init__(self, layouts: Iterable[Layout], memory: VirtualMemory = SYSTEM_MEMORY) -> None:
        self._layouts, self._memory, self._committed = list(layouts), memory, 0
        try:
            self._arrays = [self._reserve(layout) for layout in self._layouts]
        except OSError as error:
            raise TokenglassError("There is not enough memory for this context. Choose a shorter one.") from error

    def __len__(self) -> int:
        return len(self._arrays)

    def __getitem__(self, index: int) -> NDArray[Any]:
        return self._arrays[index]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter(self._arrays)

    def commit(self, length: int) -> None:
        """Make the first `length` positions usable. If memory has run out, those that were usable still are."""
        if length <= self._committed:
            return
        positions = range(self._committed, length + -length % COMMIT_STEP)
        try:
            for layout, array in zip(self._layouts, self._arrays, strict=True):
                for head in np.ndindex(layout.shape[: layout.axis]):
                    if (stretch := array[head][layout.indices(positions)]).size:
                        self._memory.commit(stretch.ctypes.data, stretch.nbytes)
        except OSError as error:
            raise TokenglassError(
                f"There is not enough memory for more than {self._committed:,} tokens. Nothing is lost: "
                "close other programs and try again, or choose a shorter context."
            ) from error
        self._committed = positions.stop

    def copy_from(self, source: "CacheBuffers", length: int) -> None:
        """Take the first positions, with the rest of their tiles, from buffers that differ only in their context."""
        self.commit(length)
        for layout, ours, theirs in zip(self._layouts, self._arrays, source, strict=True):
            rows = layout.indices(range(length))
            ours.swapaxes(0, layout.axis)[rows] = theirs.swapaxes(0, layout.axis)[rows]

    @contextlib.contextmanager
    def preserving(self, rows: slice) -> Iterator[None]:
        """Put the positions `rows` back as they were, with the rest of their tiles."""
        positions = range(rows.start, rows.stop)
        self.commit(positions.stop)
        pairs = zip(self._layouts, self._arrays, strict=True)
        views = [array.swapaxes(0, layout.axis)[layout.indices(positions)] for layout, array in pairs]
        saved = [view.copy(order="K") for view in views]
        try:
            yield
        finally:
            for view, values in zip(views, saved, strict=True):
                view[...] = values

    def _reserve(self, layout: Layout) -> NDArray[Any]:
        size = math.prod(layout.shape) * np.dtype(layout.dtype).itemsize
        return self._memory.reserve(size).view(layout.dtype).reshape(layout.shape)


def place(array: NDArray[Any]) -> tuple[str, int, type, tuple[int, ...], int]:
    """The arguments that bind an array to a session, with no copy."""
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data
