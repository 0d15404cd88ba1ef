"""The key-value cache: a list of token IDs, and the buffers that hold their keys and values."""

import contextlib
import math
import mmap
import sys
from collections.abc import Iterator, Sequence, Set

import numpy as np
from numpy.typing import NDArray


class Cache:
    """Row i of every buffer belongs to `ids[i]`. Rows past `len(ids)` mean nothing, so rewinding copies nothing.

    When quantised, a pass over one token rounds differently from a longer pass, while all longer passes agree bit
    for bit. `stepped` holds the positions that were read alone: with `ids`, it fixes every number in the cache.
    """

    def __init__(self, buffers: int, kv_heads: int, capacity: int, head_size: int) -> None:
        self.ids: list[int] = []
        self.stepped: set[int] = set()
        self.buffers = [_reserve((1, kv_heads, capacity, head_size)) for _ in range(buffers)]

    def common_prefix(self, ids: Sequence[int], stepped: Set[int] | None = None) -> int:
        """How many of `ids` are cached. If `stepped` is given, only rows that were read in that way count."""
        pairs = enumerate(zip(self.ids, ids, strict=False))
        same = next((i for i, (ours, theirs) in pairs if ours != theirs), min(len(self.ids), len(ids)))
        return same if stepped is None else min([same, *(self.stepped ^ stepped)])

    def rewind(self, length: int) -> None:
        self.stepped.difference_update(range(length, len(self.ids)))
        del self.ids[length:]

    def advance(self, ids: Sequence[int], *, stepped: bool) -> None:
        if stepped:
            self.stepped.add(len(self.ids))
        self.ids += ids

    @contextlib.contextmanager
    def preserving(self, rows: slice) -> Iterator[None]:
        """Put `rows` back as they were, whatever a pass writes there."""
        saved = [buffer[:, :, rows].copy() for buffer in self.buffers]
        try:
            yield
        finally:
            for buffer, values in zip(self.buffers, saved, strict=True):
                buffer[:, :, rows] = values


def _reserve(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Zeros that take memory only where they are written. NumPy's own would be committed early, in huge pages."""
    size = math.prod(shape) * 4
    if sys.platform == "win32":
        memory = mmap.mmap(-1, size)
    else:
        memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # A kernel with no huge pages rejects the advice.
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, np.float32).reshape(shape)
