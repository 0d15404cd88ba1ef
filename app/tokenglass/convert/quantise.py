"""Block quantisation, in the layout that ONNX Runtime's MatMulNBits reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 32
ZERO_POINT = 128
_ROWS_AT_ONCE = 1024


def quantise_int8(matrix: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Turn `[rows, columns]` into codes `[rows, blocks, BLOCK]` and scales `[rows, blocks]`.

    A weight is `(code - ZERO_POINT) * scale`. The last block of a row is padded with zeros.
    """
    rows, columns = matrix.shape
    blocks = -(-columns // BLOCK)
    codes = np.empty((rows, blocks, BLOCK), np.uint8)
    scales = np.empty((rows, blocks), np.float32)
    for start in range(0, rows, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        weights = np.pad(matrix[part].astype(np.float32), ((0, 0), (0, -columns % BLOCK))).reshape(-1, blocks, BLOCK)
        scales[part] = np.abs(weights).max(axis=2) / 127
        weights /= np.where(scales[part] == 0, 1, scales[part])[..., None]
        codes[part] = np.rint(weights) + ZERO_POINT
    return codes, scales
