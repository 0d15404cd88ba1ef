"""Packs a model's matrices into one buffer, which is their only copy in memory."""

import contextlib
import mmap
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.kernels.choice import KernelsUnavailableError
from tokenglass.engine.kernels.library import Library, stored_sizes
from tokenglass.engine.kernels.plan import Packing, Plan, Stored

# Packing is bound by memory, and each thread holds a stored matrix meanwhile.
_MOST_THREADS = 4


def pack_weights(plan: Plan, folder: Path, library: Library, threads: int | None) -> NDArray[np.uint8]:

    def pack(packing: Packing) -> None:
        matrix = packing.matrix
        target = weights[packing.offset : packing.offset + library.packed_bytes(matrix)]
        code_bytes, scale_count = stored_sizes(matrix)
        for half, (codes, scales) in enumerate(packing.parts):
            library.pack(matrix, half, _mapped(folder, codes, code_bytes), _mapped(folder, scales, scale_count), target)

    # The largest goes first, while most of the buffer takes no memory yet.
    packings = sorted(plan.packings, key=lambda packing: -library.packed_bytes(packing.matrix))
    try:
        for file in {stored.file for packing in packings for part in packing.parts for stored in part}:
            if (folder / file).resolve().parent != folder.resolve():
                raise ValueError(f"{file} is not in the model's folder.")
        weights = _zeros(plan.packed_bytes)
        with ThreadPoolExecutor(min(threads or os.cpu_count() or 1, _MOST_THREADS), "pack") as pool:
            list(pool.map(pack, packings))
    except (OSError, ValueError, OverflowError) as error:
        raise KernelsUnavailableError(f"The model's weights could not be packed: {error}") from error
    return weights


def _mapped(folder: Path, stored: Stored, count: int) -> NDArray[Any]:
    """It leaves the process's memory again as soon as it is dropped."""
    with (folder / stored.file).open("rb") as file:
        return np.memmap(file, stored.dtype, "r", stored.offset, (count,))


def _zeros(size: int) -> NDArray[np.uint8]:
    """In huge pages where Linux has them, since every pass reads it all."""
    if sys.platform == "win32":
        memory = mmap.mmap(-1, size)
    else:
        memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # A kernel with no huge pages rejects the advice.
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)
