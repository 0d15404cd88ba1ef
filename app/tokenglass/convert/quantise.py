"""Rounds mixed weights `[rows, columns]` to integer codes and their scales."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.convert.feedback import ErrorFeedback
from tokenglass.convert.mixing import Floats

Codes = NDArray[np.uint8]
Mix = Callable[[Floats], Floats]

BLOCK = 32
ZERO_POINT, LARGEST = 128, 127
# A strip of rows stays in the processor's cache through every step of its rounding.
_STRIP_VALUES = 2**16
# The codes that a 4-bit block's largest weight is tried at. Beyond 8 it is clipped, for a finer step for the rest.
_REACHES = np.array([7.0, 7.5, 8.0, 8.5, 9.0], np.float32)


def int8_rows(matrix: NDArray[Any], mix: Mix) -> tuple[NDArray[np.int8], Floats]:
    """Codes `[columns, rows]`, and one scale for each row. A mixed weight is `code * scale`.

    AVX2 multiplies each pair of neighbours by two unsigned bytes and adds the results in 16 bits. So that this can
    never overflow, the sum of a pair has to stay in range too.
    """
    codes, scales = np.empty(matrix.shape[::-1], np.int8), np.empty(len(matrix), np.float32)
    for rows, weights in _strips(matrix, mix, least=64):
        pairs = weights[:, :-1:2] + weights[:, 1::2]
        scales[rows] = np.maximum(np.abs(weights).max(axis=1), np.abs(pairs).max(axis=1, initial=0)) / LARGEST
        codes[:, rows] = np.rint(weights / np.where(scales[rows] == 0, 1, scales[rows])[:, None]).astype(np.int8).T
    return codes, scales


def int8_blocks(matrix: NDArray[Any], mix: Mix) -> tuple[Codes, Floats]:
    """Codes `[rows, blocks, BLOCK]` and scales `[rows, blocks]`, as MatMulNBits reads them. Zeros pad each row.

    A mixed weight is `(code - ZERO_POINT) * scale`.
    """
    codes, scales = _empty_blocks(matrix, BLOCK)
    for rows, weights in _strips(matrix, mix):
        codes[rows], scales[rows] = _round_to_8(_in_blocks(weights))
    return codes, scales


def int4_blocks(matrix: NDArray[Any], mix: Mix, feedback: ErrorFeedback) -> tuple[Codes, Floats]:
    """The same with two codes to a byte, the first in its low half. A mixed weight is `(code - 8) * scale`."""
    codes, scales = _empty_blocks(matrix, BLOCK // 2)

    def round_block(rows: slice, index: int, weights: Floats) -> Floats:
        levels, steps = _round_to_4(weights)
        nibbles = (levels + 8).astype(np.uint8)
        codes[rows, index], scales[rows, index] = (nibbles[::2] + nibbles[1::2] * 16).T, steps
        return (levels * steps).T

    for rows, weights in _strips(matrix, mix, least=_STRIP_VALUES // BLOCK):
        feedback.round(_in_blocks(weights), partial(round_block, rows))
    return codes, scales


def _empty_blocks(matrix: NDArray[Any], block_bytes: int) -> tuple[Codes, Floats]:
    shape = len(matrix), -(-matrix.shape[1] // BLOCK)
    return np.empty((*shape, block_bytes), np.uint8), np.empty(shape, np.float32)


def _in_blocks(weights: Floats) -> Floats:
    padding = -weights.shape[1] % BLOCK
    return (np.pad(weights, ((0, 0), (0, padding))) if padding else weights).reshape(len(weights), -1, BLOCK)


def _strips(matrix: NDArray[Any], mix: Mix, least: int = 1) -> Iterator[tuple[slice, Floats]]:
    count = max(_STRIP_VALUES // matrix.shape[1], least)
    for start in range(0, len(matrix), count):
        yield slice(start, start + count), mix(matrix[start : start + count].astype(np.float32, copy=False))


def _round_to_8(weights: Floats) -> tuple[Codes, Floats]:
    scales = np.abs(weights).max(axis=2) / LARGEST
    levels = weights / np.where(scales == 0, 1, scales)[..., None]
    levels += ZERO_POINT + 0.5
    return levels.astype(np.uint8), scales


def _round_to_4(blocks: Floats) -> tuple[Floats, Floats]:
    """Levels `[BLOCK, blocks]`, and scales.

    Each block takes the reach and the scale with the least squared error. Its longer side gets the level -8.
    """
    columns = np.ascontiguousarray(blocks.T)  # Every step is then one long vector operation.
    high, low = columns.max(axis=0), columns.min(axis=0)
    peaks = np.where(high > -low, -high, -low)
    unit = columns / np.where(peaks == 0, 1, peaks)
    matches, powers = np.empty((2, len(_REACHES), len(peaks)), np.float32)
    for index, reach in enumerate(_REACHES):
        levels = _levels(unit * reach)
        matches[index], powers[index] = np.einsum("ij,ij->j", levels, unit), np.einsum("ij,ij->j", levels, levels)
    steps = matches / powers.clip(min=1)
    best = (steps * matches).argmax(axis=0)
    return _levels(unit * _REACHES[best]), peaks * steps[best, np.arange(len(best))]


def _levels(values: Floats) -> Floats:
    return np.rint(values, out=values).clip(-8, 7, out=values)
