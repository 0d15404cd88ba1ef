"""The buffers that hold a cache's keys and values in the computer's own memory."""

import contextlib
import math
import mmap
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def reserve(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that take memory only where they are written. NumPy's own would be committed early, in huge pages."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if sys.platform == "win32":
        memory = mmap.mmap(-1, size)
    else:
        memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # A kernel with no huge pages rejects the advice.
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype).reshape(shape)


@contextlib.contextmanager
def preserving(buffers: Sequence[NDArray[Any]], rows: slice) -> Iterator[None]:
    """Put `rows` of buffers `[1, kv_heads, capacity, head_size]` back as they were."""
    saved = [buffer[:, :, rows].copy() for buffer in buffers]
    try:
        yield
    finally:
        for buffer, values in zip(buffers, saved, strict=True):
            buffer[:, :, rows] = values


def place(array: NDArray[Any]) -> tuple[str, int, type, tuple[int, ...], int]:
    """The arguments that bind an array to a session, with no copy."""
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data
