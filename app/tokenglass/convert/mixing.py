"""Changes of basis that make rounding finer. Applied to both weights and inputs, they leave the product as it was.

A rounding step is set by the largest value that shares it, and a few channels of a trained model are far larger than
the rest. `balance` shrinks those channels, and a `mixer` spreads what is left of them over their neighbours.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

GROUP, WIDE_GROUP = 32, 64
_FIRST_TOKEN_WEIGHT = (0.2, 10)  # The least and the most, against all the other tokens together.


def mixer(columns: int, group: int = GROUP) -> Floats:
    """A Hadamard matrix `[size, size]`, scaled to be its own inverse. `size` divides `columns` and `group`."""
    indices = np.arange(math.gcd(columns, group))
    return np.where(np.bitwise_count(indices[:, None] & indices) % 2, -1, 1).astype(np.float32) / math.sqrt(
        len(indices)
    )


def group_mixer(groups: int) -> Floats:
    """The same for any size, to mix whole groups with each other. Where Hadamard has none, Hartley's matrix serves."""
    if groups.bit_count() == 1:
        return mixer(groups, groups)
    angles = 2 * np.pi * np.outer(np.arange(groups), np.arange(groups)) / groups
    return np.asarray((np.cos(angles) + np.sin(angles)) / math.sqrt(groups), np.float32)


def mix(rows: Floats, within: Floats, across: Floats | None = None) -> Floats:
    # A stack of small products: BLAS would start threads for one large product, and gain nothing.
    groups = rows.reshape(len(rows), -1, len(within)) @ within
    return (groups if across is None else across @ groups).reshape(rows.shape)


def balance(weights: Floats, inputs: Floats) -> Floats:
    """Factors `[columns]` to multiply the inputs by, and to divide the weights by, given sample `[tokens, columns]`.

    After mixing, the rounding error goes with the length of the weights times that of the inputs. That is least when
    each channel is as large in the one as in the other. The signs are random, so that no pattern survives the mixing.
    """
    sample = np.nan_to_num(inputs, posinf=0, neginf=0).astype(np.float64)
    energies = np.square(sample)
    energies /= energies.sum(axis=1, keepdims=True) + 1e-300
    ratios = _floored(np.einsum("ij,ij->j", weights, weights)) / _floored(token_shares(sample) @ energies)
    signs = np.random.default_rng(0).choice([-1, 1], len(ratios))
    return np.asarray(signs * (ratios / np.median(ratios)) ** 0.25, np.float32)


def token_shares(sample: NDArray[np.float64]) -> NDArray[np.float64]:
    """How much each token of a sample counts. They count alike, but for the first, to which they all attend.

    That counts most in the matrix that gives it its massive activations, whose errors are as large.
    """
    energies, shares = np.einsum("ij,ij->i", sample, sample), np.ones(len(sample))
    shares[0] += len(sample) * np.clip(energies[0] / (energies[1:].sum() + 1e-100), *_FIRST_TOKEN_WEIGHT)
    return np.asarray(shares / shares.sum())


def _floored(energies: NDArray[np.floating]) -> NDArray[np.float64]:
    """A channel that is quiet in the sample may not be so in other text."""
    finite = np.nan_to_num(energies).astype(np.float64)
    return np.asarray(finite + np.median(finite) / 4 + finite.mean() / 100 + 1e-30)
