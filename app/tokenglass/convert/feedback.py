"""Error feedback, as in GPTQ: the weights that are still to be rounded make up for the errors of the earlier ones.

A matrix's inputs lie mostly in a few directions. An error across them does little harm, so it is moved there.
"""

from collections.abc import Callable

import numpy as np

from tokenglass.convert.mixing import Floats, token_shares

_DIRECTIONS = 256
# The energy that is assumed in every direction, against the sample's mean. Less would trust the sample too far.
_DAMPING = 1.0


class ErrorFeedback:
    """How to round a matrix `block` columns at a time, given a sample of its `inputs`, `[tokens, columns]`."""

    def __init__(self, inputs: Floats, block: int) -> None:
        directions = _main_directions(np.pad(inputs, ((0, 0), (0, -inputs.shape[1] % block))))
        self._directions = directions.reshape(-1, block, directions.shape[1])
        # Each block's part in the smallest change, to itself and the later blocks, that cancels an error.
        self._corrections = np.empty_like(self._directions)
        remaining = np.eye(directions.shape[1]) * (_DAMPING / inputs.shape[1])
        for own, correction in zip(self._directions[::-1], self._corrections[::-1], strict=True):
            remaining += own.T @ own
            correction[:] = np.linalg.solve(remaining, own.T).T

    def round(self, weights: Floats, round_block: Callable[[int, Floats], Floats]) -> None:
        """Round `weights`, `[rows, blocks, block]`.

        `round_block` is given a block's index and the values to aim for, and gives back what it rounded them to.
        """
        errors = np.zeros((len(weights), self._directions.shape[2]), np.float32)
        for index, (directions, correction) in enumerate(zip(self._directions, self._corrections, strict=True)):
            rounded = round_block(index, weights[:, index] - errors @ correction.T)
            errors += (rounded - weights[:, index]) @ directions


def _main_directions(inputs: Floats) -> Floats:
    """`[columns, directions]`, which hold most of the sample's energy, scaled so that all of it would be 1."""
    sample = np.nan_to_num(inputs, posinf=0, neginf=0).astype(np.float64)
    sample *= np.sqrt(token_shares(sample) / (np.einsum("ij,ij->i", sample, sample) + 1e-300))[:, None]
    sample = sample.astype(np.float32)
    # Two steps of the power method, from a random start, come close enough to the principal components.
    similarities = (sample @ sample.T).astype(np.float64)
    start = np.random.default_rng(0).standard_normal((len(sample), min(_DIRECTIONS, *sample.shape)))
    combinations, _ = np.linalg.qr(similarities @ (similarities @ start))
    return np.asarray(sample.T @ combinations.astype(np.float32))
