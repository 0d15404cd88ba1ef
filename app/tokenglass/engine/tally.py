"""Many draws from one distribution, to set the counts beside the probabilities."""

from collections import Counter

import numpy as np

from tokenglass.engine.sampler import Distribution


def tally(distribution: Distribution, draws: int, seed: int) -> Counter[int]:
    """How often each token comes up."""
    kept = distribution.kept
    return Counter(np.random.default_rng(seed).choice(kept, draws, p=distribution.p_sampled[kept]).tolist())
