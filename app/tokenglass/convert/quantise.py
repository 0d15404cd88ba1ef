"""Block quantisation, in the layout that ONNX Runtime's MatMulNBits reads."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Codes = NDArray[np.uint8]

BLOCK = 32
ZERO_POINT = 128
# So many weights stay in the processor's cache through every step of their rounding.
_VALUES_AT_ONCE = 2**15
# The codes that a block's largest weight is tried at. Beyond 8 it is clipped, which makes the step finer for the rest.
_REACHES = (7.2, 7.6, 8.0, 8.4, 8.8)


def mixer(columns: int) -> Floats:
    """A Hadamard matrix `[group, group]`, scaled to be its own inverse. `group` divides `columns` and BLOCK.

    A block's rounding step is set by its largest value, and a few channels of a trained model are far larger than
    the rest. Multiplying each group of channels by this matrix spreads them out, so the step shrinks. Mixing both
    the weights and the activations leaves their product as it was.
    """
    group = math.gcd(columns, BLOCK)
    signs = [[(-1) ** (row & column).bit_count() for column in range(group)] for row in range(group)]
    return np.array(signs, np.float32) * np.float32(group**-0.5)


def quantise_int8(matrix: NDArray[Any]) -> tuple[Codes, Floats]:
    """Mix each row of `[rows, columns]`, and round it to codes `[rows, blocks, BLOCK]` and scales `[rows, blocks]`.

    A mixed weight is `(code - ZERO_POINT) * scale`. The last block of a row is padded with zeros.
    """
    codes, scales = _empty(matrix, BLOCK)
    for rows, weights in _mixed_blocks(matrix):
        scales[rows] = np.abs(weights).max(axis=2) / 127
        weights /= np.where(scales[rows] == 0, 1, scales[rows])[..., None]
        codes[rows] = np.rint(weights) + ZERO_POINT
    return codes, scales


def quantise_int4(matrix: NDArray[Any]) -> tuple[Codes, Floats]:
    """As `quantise_int8`, with two codes to a byte, the first in the low half. A weight is `(code - 8) * scale`."""
    codes, scales = _empty(matrix, BLOCK // 2)
    for rows, weights in _mixed_blocks(matrix):
        levels, scales[rows] = _search(weights)
        nibbles = (levels + 8).astype(np.uint8)
        codes[rows] = nibbles[..., ::2] | nibbles[..., 1::2] << 4
    return codes, scales


def _search(weights: Floats) -> tuple[Floats, Floats]:
    """Levels from -8 to 7, and the scales with the least squared error. A scale's sign gives -8 to the longer side."""
    peak = np.take_along_axis(weights, np.abs(weights).argmax(axis=2)[..., None], axis=2)
    unit = weights / np.where(peak == 0, 1, -peak)
    fits = []
    for reach in _REACHES:
        levels = np.rint(unit * reach).clip(-8, 7)
        fits.append(np.vecdot(levels, unit) ** 2 / np.vecdot(levels, levels).clip(min=1))
    levels = np.rint(unit * np.array(_REACHES, np.float32)[np.argmax(fits, axis=0), None]).clip(-8, 7)
    return levels, np.vecdot(levels, weights) / np.vecdot(levels, levels).clip(min=1)


def _empty(matrix: NDArray[Any], block_bytes: int) -> tuple[Codes, Floats]:
    shape = len(matrix), -(-matrix.shape[1] // BLOCK)
    return np.empty((*shape, block_bytes), np.uint8), np.empty(shape, np.float32)


def _mixed_blocks(matrix: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
    """A few rows at a time, as `[rows, blocks, BLOCK]`."""
    columns = matrix.shape[1]
    mix, count = mixer(columns), max(_VALUES_AT_ONCE // columns, 1)
    for start in range(0, len(matrix), count):
        rows = slice(start, start + count)
        padded = matrix[rows].astype(np.float32)
        if columns % BLOCK:
            padded = np.pad(padded, ((0, 0), (0, -columns % BLOCK)))
        # A stack of small products: BLAS would start threads for one large product, and gain nothing.
        yield rows, (padded.reshape(len(padded), -1, len(mix)) @ mix).reshape(len(padded), -1, BLOCK)
