"""Loads the compiled library, and checks that it computes correctly on this processor."""

import ctypes
import functools
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tokenglass.engine.kernels.choice import NATIVE, Kernels, KernelsUnavailableError
from tokenglass.engine.kernels.compiling import FOLDER, host_target, library_name

DOMAIN = "tokenglass"
BLOCK, TILE = 32, 32  # As in native/kernels.h.
# What native/trial.c gives on every processor. If a change to the C alters it, NATIVE must change too.
TRIAL_PROBLEMS, TRIAL_DIGEST = 12, 0x08A175720CA74FEE


class Format(IntEnum):
    """How a matrix is quantised: with a scale for each row, or for each block of a row."""

    ROWS_8 = 0
    BLOCKS_8 = 1
    BLOCKS_4 = 2


class Activation(IntEnum):
    IDENTITY = 0
    SILU = 1
    GELU = 2
    GELU_TANH = 3


@dataclass(frozen=True)
class Matrix:
    """A quantised matrix's shape. One that is `gated` is a pair of this size: a gate, and what it multiplies."""

    format: int
    inputs: int
    outputs: int
    gated: bool = False


class Library:
    """The functions that Python calls directly. ONNX Runtime loads the same file for its operators."""

    def __init__(self, path: Path, digest: int = TRIAL_DIGEST) -> None:
        if not path.is_file():
            raise KernelsUnavailableError("The native operators were not compiled when Tokenglass was installed.")
        try:
            self._c = c = ctypes.CDLL(str(path))
            c.tokenglass_instruction_set.restype = ctypes.c_char_p
            c.tokenglass_trial.restype = ctypes.c_uint64
            c.tokenglass_packed_bytes.restype = ctypes.c_int64
            c.tokenglass_pack.restype = c.tokenglass_widen.restype = None
        except (OSError, AttributeError) as error:
            raise KernelsUnavailableError(f"The native operators could not be loaded: {error}") from error
        pointer = ctypes.c_void_p
        c.tokenglass_pack.argtypes = [pointer, ctypes.c_int, pointer, pointer, ctypes.c_bool, pointer]
        c.tokenglass_widen.argtypes = [pointer, pointer, pointer]
        instruction_set = c.tokenglass_instruction_set()
        if not instruction_set:
            raise KernelsUnavailableError("The native operators need AVX2, or NEON with dot products.")
        self.path, self.kernels = path, Kernels(NATIVE, instruction_set.decode())
        if self.trial(TRIAL_PROBLEMS) != digest:
            raise KernelsUnavailableError("The native operators failed their self-check on this processor.")

    def trial(self, problems: int) -> int:
        """A digest of the results of so many made-up problems."""
        return int(self._c.tokenglass_trial(problems))

    def packed_bytes(self, matrix: Matrix) -> int:
        if size := self._c.tokenglass_packed_bytes(_as_struct(matrix)):
            return int(size)
        raise KernelsUnavailableError(f"The native operators take no matrix of {matrix.inputs:,} × {matrix.outputs:,}.")

    def pack(self, matrix: Matrix, half: int, codes: NDArray[Any], scales: NDArray[Any], packed: NDArray[Any]) -> None:
        """Lay out a matrix as the converter stores it, in zeros. `half` is 1 for the second of a gated pair."""
        narrow = scales.itemsize == 2 and matrix.format != Format.ROWS_8
        code_bytes, scale_count = stored_sizes(matrix)
        wanted = (code_bytes, scale_count * (2 if narrow else 4), self.packed_bytes(matrix))
        arrays = (codes, scales, packed)
        fit = all(array.nbytes == size and array.flags.c_contiguous for array, size in zip(arrays, wanted, strict=True))
        if not (fit and 0 <= half <= matrix.gated):
            raise ValueError(f"These arrays do not fit {matrix}.")
        self._c.tokenglass_pack(
            _as_struct(matrix), half, codes.ctypes.data, scales.ctypes.data, narrow, packed.ctypes.data
        )

    def widen(self, halves: NDArray[Any], floats: NDArray[Any]) -> None:
        """Copy fp16 to fp32. Both have the same four axes, of which the last is contiguous and a multiple of 16."""
        if not halves.size:
            return
        if halves.shape != floats.shape or halves.strides[3:] + floats.strides[3:] != (2, 4) or halves.shape[3] % 16:
            raise ValueError("These arrays do not fit each other.")
        widening = (ctypes.c_int64 * 10)(*halves.shape, *halves.strides[:3], *floats.strides[:3])
        self._c.tokenglass_widen(widening, halves.ctypes.data, floats.ctypes.data)


def stored_sizes(matrix: Matrix) -> tuple[int, int]:
    """The bytes of codes, and the number of scales, that the converter stores for one matrix."""
    if matrix.format == Format.ROWS_8:
        return matrix.inputs * matrix.outputs, matrix.outputs
    blocks = matrix.outputs * -(-matrix.inputs // BLOCK)
    return blocks * BLOCK // (2 if matrix.format == Format.BLOCKS_4 else 1), blocks


@functools.cache
def installed_library() -> Library:
    return Library(FOLDER / library_name(host_target()))


def available_kernels() -> Kernels:
    """What an 8-bit or 4-bit model runs on, on this computer's CPU."""
    try:
        return installed_library().kernels
    except KernelsUnavailableError as error:
        return Kernels(reason=str(error))


def _as_struct(matrix: Matrix) -> Any:
    return (ctypes.c_int64 * 4)(matrix.format, matrix.inputs, matrix.outputs, matrix.gated)
