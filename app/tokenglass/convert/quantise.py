"""Block quantisation, in the layout that ONNX Runtime's MatMulNBits reads."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 32
ZERO_POINT = 128
_ROWS_AT_ONCE = 1024


def mixer(columns: int) -> NDArray[np.float32]:
    """A Hadamard matrix `[group, group]`, scaled to be its own inverse. `group` divides `columns` and BLOCK.

    A block's rounding step is set by its largest value, and a few channels of a trained model are far larger than
    the rest. Multiplying each group of channels by this matrix spreads them out, so the step shrinks. Mixing both
    the weights and the activations leaves their product as it was.
    """
    group = math.gcd(columns, BLOCK)
    signs = [[(-1) ** (row & column).bit_count() for column in range(group)] for row in range(group)]
    return np.array(signs, np.float32) * np.float32(group**-0.5)


def quantise_int8(matrix: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Mix each row of `[rows, columns]`, and round it to codes `[rows, blocks, BLOCK]` and scales `[rows, blocks]`.

    A mixed weight is `(code - ZERO_POINT) * scale`. The last block of a row is padded with zeros.
    """
    rows, columns = matrix.shape
    blocks = -(-columns // BLOCK)
    mix = mixer(columns)
    codes = np.empty((rows, blocks, BLOCK), np.uint8)
    scales = np.empty((rows, blocks), np.float32)
    for start in range(0, rows, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        padded = np.pad(matrix[part].astype(np.float32), ((0, 0), (0, -columns % BLOCK)))
        # A stack of small products: BLAS would start threads for one large product, and gain nothing.
        weights = (padded.reshape(len(padded), -1, len(mix)) @ mix).reshape(-1, blocks, BLOCK)
        scales[part] = np.abs(weights).max(axis=2) / 127
        weights /= np.where(scales[part] == 0, 1, scales[part])[..., None]
        codes[part] = np.rint(weights) + ZERO_POINT
    return codes, scales
