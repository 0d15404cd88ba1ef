"""How much memory a model needs, and whether this computer has it. These are estimates."""

from dataclasses import dataclass
from typing import Literal

import psutil

from tokenglass.library.inventory import Listing
from tokenglass.library.precisions import bits_per_weight

# The cache takes memory only as it fills, so the figure is for a chat of ordinary length.
CHAT_TOKENS = 2048
_APP_BYTES = 400 * 2**20
# For each token of the vocabulary. The tokenizers of Gemma 3 and SmolLM3 take this much, and smaller ones about half.
_TOKENIZER_BYTES = 1850
# On the stock graph, each block of 4-bit weights has several fp32 numbers where the file has one fp16 scale.
_STOCK_GROWTH = {"int4": 1.55}
GPU_LOAD_PEAK = 2
"""Loading on a GPU takes at most this many times the weights' file, in the computer's and the GPU's memory together."""
_SYSTEM_SHARE = 0.2

Verdict = Literal["yes", "tight", "no"]
Runtime = Literal["native", "stock", "gpu"]
"""What would run a quantised model: the native operators, the stock graph on the CPU, or a GPU."""


@dataclass(frozen=True)
class Memory:
    """This computer's memory, and what a model needs of it.

    `available` includes what this process holds, since a new model takes the place of the loaded one.
    """

    total: int
    available: int
    runtime: Runtime

    def needed(self, listing: Listing, precision: str) -> int | None:
        """For the weights, the tokenizer, the app, and where the catalogue gives its size, a cache of `CHAT_TOKENS`."""
        weights = weight_bytes(listing, precision)
        if weights is None:
            return None
        entry, copy = listing.entry, listing.copy(precision)
        holds = copy.holds if copy else precision
        cache = entry.cache_bytes_per_token * min(CHAT_TOKENS, entry.context) if entry else 0
        if self.runtime == "gpu":
            weights *= GPU_LOAD_PEAK
        elif self.runtime == "native" and holds != "fp32" and not listing.in_place:
            cache //= 2
        else:
            weights = round(weights * _STOCK_GROWTH.get(holds, 1))
        vocabulary = listing.vocabulary or (listing.appraisal.vocabulary if listing.appraisal else 0)
        return weights + vocabulary * _TOKENIZER_BYTES + cache + _APP_BYTES

    def verdict(self, needed: int) -> Verdict:
        """It is "tight" if other programs would have to be closed."""
        if needed <= self.available:
            return "yes"
        return "tight" if needed <= self.total * (1 - _SYSTEM_SHARE) else "no"


def memory(runtime: Runtime) -> Memory:
    machine = psutil.virtual_memory()
    return Memory(machine.total, machine.available + psutil.Process().memory_info().rss, runtime)


def weight_bytes(listing: Listing, precision: str) -> int | None:
    """None if nothing at hand tells, as for a Hub ID that has not been downloaded."""
    if copy := listing.copy(precision):
        return copy.size
    if listing.entry:
        return round(listing.entry.parameters * bits_per_weight(precision) / 8)
    if other := next((copy for copy in listing.copies if copy.precision == copy.holds), None):
        return round(other.size * bits_per_weight(precision) / bits_per_weight(other.precision))
    if listing.appraisal and listing.appraisal.parameters:
        return round(listing.appraisal.parameters * bits_per_weight(precision) / 8)
    return None


def fits_beside(weights: int) -> bool:
    """Whether these can load while the present model stays. Loading holds them twice for a moment."""
    return bool(2 * weights + _APP_BYTES < psutil.virtual_memory().available)
