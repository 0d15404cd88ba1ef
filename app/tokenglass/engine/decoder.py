"""Runs the graph over a cache: token IDs in, next-token logits out."""

from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.cache import Cache
from tokenglass.engine.graph import Graph, Inspection
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.placement import ON_CPU, Placement
from tokenglass.errors import InputError, TokenglassError
from tokenglass.progress import Progress, Report, unreported

Logits = NDArray[np.float32]
"""`[vocabulary]`"""

# Longer chunks are hardly faster, and they take more memory and report progress less often.
CHUNK = 64
SCRATCH_CONTEXT = 512


class Decoder:
    """One thread at a time may use it. Any method that runs the model raises `Cancelled` when interrupted."""

    def __init__(self, graph: Graph, placement: Placement = ON_CPU) -> None:
        self.graph, self.placement, self.device = graph, placement, placement.device
        self.vocabulary, self.context = graph.vocabulary, graph.context
        self.cache = Cache()

    def twin(self, context: int) -> "Decoder":
        """The same weights with a cache of their own."""
        return Decoder(self.graph.twin(context), self.placement)

    @cached_property
    def scratch(self) -> "Decoder":
        """A twin with a small cache, so that a side question never evicts the chat."""
        return self.twin(min(self.context, SCRATCH_CONTEXT + 1))

    def holds(self, ids: Sequence[int]) -> bool:
        return 0 < len(ids) == self.cache.common_prefix(ids)

    def reusable(self, ids: Sequence[int], stepped: Set[int] | None = None) -> int:
        """How many tokens `read` would not compute. The last one always runs, since logits are not cached."""
        return min(self.cache.common_prefix(ids, stepped), len(ids) - 1)

    def read(
        self, ids: Sequence[int], interrupt: Interrupt, report: Report = unreported, stepped: Set[int] | None = None
    ) -> Logits:
        """Make the cache hold `ids`, computing only what follows the longest common prefix.

        Give `stepped`, an earlier value of `cache.stepped`, to get that run's numbers again bit for bit.
        """
        self._check(ids)
        self.cache.rewind(self.reusable(ids, stepped))
        alone = stepped or frozenset()
        while True:
            start = len(self.cache.ids)
            report(Progress("read", start, len(ids)))
            if start in alone:
                end = start + 1
            else:
                limit = min(start + CHUNK, len(ids))
                end = next((position for position in range(start, limit) if position in alone), limit)
            last = [end - start - 1] if end == len(ids) else []
            logits = self._pass(ids[start:end], start, interrupt, stepped=start in alone, logit_rows=last).logits
            self.cache.advance(ids[start:end], stepped=start in alone)
            if last:
                return logits.reshape(-1)

    def step(self, token: int, interrupt: Interrupt) -> Logits:
        """Append one token to the cache."""
        self._check([token])
        if len(self.cache.ids) >= self.context:
            raise InputError(f"The context of {self.context:,} tokens is full.")
        logits = self._pass([token], len(self.cache.ids), interrupt, stepped=True, logit_rows=[0]).logits
        self.cache.advance([token], stepped=True)
        return logits.reshape(-1)

    def read_ahead(self, tokens: Sequence[int], interrupt: Interrupt) -> NDArray[np.float32]:
        """The logits after each of `tokens`, were they appended. `cache.advance` then accepts their rows in turn."""
        self._check(tokens)
        rows = range(len(tokens))
        return self._pass(tokens, len(self.cache.ids), interrupt, stepped=False, logit_rows=rows).logits

    # Looking changes nothing: these three run cached positions again, and leave the cache exactly as it was.

    def peek(self, ids: Sequence[int], interrupt: Interrupt) -> Logits | None:
        """The logits that followed `ids`, or None if they are not all cached."""
        return self.score(range(len(ids) - 1, len(ids)), interrupt).reshape(-1) if self.holds(ids) else None

    def score(self, positions: range, interrupt: Interrupt) -> NDArray[np.float32]:
        """The logits that followed each of these positions, `[positions, vocabulary]`."""
        return self._rerun(positions, interrupt, range(len(positions)), ()).logits

    def inspect(self, positions: range, interrupt: Interrupt, *, lens: bool = False) -> Inspection:
        """With `lens`, the logits are the last position's after each layer, through the final norm and the head."""
        if self.graph.opaque:
            raise InputError(self.graph.opaque)
        count, layers = len(positions), self.graph.layers
        # The graph offers each layer's inspected states after the pass's own rows, so they count from the end.
        lens_rows = [(layer + 1 - layers) * count - 1 for layer in range(layers)] if lens else []
        return self._rerun(positions, interrupt, lens_rows, range(count))

    def _rerun(
        self, positions: range, interrupt: Interrupt, logit_rows: Sequence[int], inspect_rows: Sequence[int]
    ) -> Inspection:
        start, end = positions.start, positions.stop
        if not 0 <= start < end <= len(self.cache.ids):
            raise InputError(f"Position {end - 1:,} is outside the {len(self.cache.ids):,} tokens that were read.")
        stepped = len(positions) == 1 and start in self.cache.stepped
        with self.graph.preserving(slice(start, end + 1)):
            ids = self.cache.ids[start:end]
            return self._pass(ids, start, interrupt, stepped=stepped, logit_rows=logit_rows, inspect_rows=inspect_rows)

    def _check(self, ids: Sequence[int]) -> None:
        if not 0 < len(ids) < self.context:
            raise InputError(f"A prompt needs 1 to {self.context - 1:,} tokens; this one has {len(ids):,}.")
        if min(ids) < 0 or max(ids) >= self.vocabulary:
            raise InputError(f"The prompt has a token ID outside the model's vocabulary of {self.vocabulary:,}.")

    def _pass(
        self,
        ids: Sequence[int],
        start: int,
        interrupt: Interrupt,
        *,
        stepped: bool,
        logit_rows: Sequence[int],
        inspect_rows: Sequence[int] = (),
    ) -> Inspection:
        result = self.graph.run(
            ids, start, interrupt, stepped=stepped, logit_rows=logit_rows, inspect_rows=inspect_rows
        )
        if not np.isfinite(result.logits).all():
            raise TokenglassError("The model gave logits that are not numbers. Its weights may be damaged.")
        return result
