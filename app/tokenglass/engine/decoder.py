"""Runs the graph over a cache: token IDs in, next-token logits out."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.cache import Cache, PassSplit, passes
from tokenglass.engine.graphs.protocol import Floats, Graph, Inspection
from tokenglass.engine.hooks import Hooks
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.kernels.choice import STOCK_KERNELS, Kernels
from tokenglass.engine.placement import ON_CPU, Placement
from tokenglass.engine.weights_files import WeightsFiles
from tokenglass.errors import InputError, TokenglassError
from tokenglass.progress import Progress, Report, unreported

Logits = NDArray[np.float32]
"""`[vocabulary]`"""

# Longer chunks are hardly faster, and they take more memory and report progress less often.
CHUNK = 64
SCRATCH_CONTEXT = 512
TOO_STRONG = "The steering is so strong that the model's numbers overflow. Lower its strength."


class Decoder:
    """A model's graph and its key-value cache, which nothing else touches.

    One thread at a time may use it. Any method that runs the model raises `Cancelled` when interrupted. `opaque` says
    why the graph cannot give its states and queries, or is None if it can. `kernels` says what computes the numbers.

    `open_hooked` gives the same graph with hook points. A decoder's `hooks` are fixed for its life, so rows that were
    cached under one set of changes cannot be used under another.
    """

    def __init__(
        self,
        graph: Graph,
        placement: Placement = ON_CPU,
        kernels: Kernels = STOCK_KERNELS,
        open_hooked: Callable[[], Graph] | None = None,
        hooks: Hooks | None = None,
        files: WeightsFiles | None = None,
    ) -> None:
        self.graph, self.placement, self.device, self.kernels = graph, placement, placement.device, kernels
        self.open_hooked, self.hooks, self.files = open_hooked, hooks, files
        if hooks:
            graph.set_hooks(hooks)
        self.vocabulary, self.context = graph.vocabulary, graph.context
        self.opaque, self.cache_bytes_per_token = graph.opaque, graph.bytes_per_token
        self._cache = Cache()

    def reading_files(self) -> AbstractContextManager[None]:
        """For whatever reads the model's weights. It fails if they were overwritten since they were loaded."""
        return self.files.reading() if self.files else nullcontext()

    def twin(self, context: int) -> "Decoder":
        """The same weights with a cache of their own."""
        return self._like(self.graph.twin(context), self.hooks)

    def changed(self, hooks: Hooks) -> "Decoder":
        """A twin that runs with `hooks`."""
        if self.opaque or not self.open_hooked:
            raise InputError(self.opaque or "This model cannot be changed.")
        return self._like(self.open_hooked().twin(self.context), hooks)

    @cached_property
    def scratch(self) -> "Decoder":
        """A twin with a small cache, so that a side question never evicts the chat."""
        return self.twin(min(self.context, SCRATCH_CONTEXT + 1))

    @property
    def ids(self) -> list[int]:
        """The tokens in the cache."""
        return list(self._cache.ids)

    @property
    def split(self) -> PassSplit:
        """How the cached tokens were split into passes. It is empty where that makes no difference."""
        return PassSplit.of(self._cache.stepped)

    def cached(self, ids: Sequence[int], split: PassSplit | None = None) -> int:
        """How many of `ids`, from the first on, are in the cache. With `split`, they must have been split so."""
        return self._cache.common_prefix(ids, None if self.kernels.split_independent else split)

    def holds(self, ids: Sequence[int]) -> bool:
        return 0 < len(ids) == self.cached(ids)

    def reusable(self, ids: Sequence[int], split: PassSplit | None = None) -> int:
        """How many tokens `prefill` would not compute. The last one always runs, since logits are not cached."""
        return min(self.cached(ids, split), len(ids) - 1)

    def rewind(self, length: int) -> None:
        """Keep only the first tokens of the cache."""
        self._cache.rewind(length)

    def borrow(self, twin: "Decoder", ids: Sequence[int]) -> None:
        """Copy the rows that a twin has cached of `ids`, if that is more than this decoder has. The twin keeps them."""
        length = min(twin.cached(ids), self.context)
        if twin.hooks is self.hooks and length > self.cached(ids) and self.graph.copy_rows(twin.graph, length):
            self._cache.ids = list(ids[:length])
            self._cache.stepped = {position for position in twin.split.stepped() if position < length}

    def prefill(
        self, ids: Sequence[int], interrupt: Interrupt, report: Report = unreported, split: PassSplit | None = None
    ) -> Logits:
        """Make the cache hold `ids`, computing only what follows the longest common prefix. Gives the next logits.

        Give an earlier value of `split` to get that run's numbers again bit for bit.
        """
        self._check(ids)
        self.rewind(self.reusable(ids, split))
        *_, last = self._read(ids, interrupt, report, split=split, logits_from=len(ids) - 1)
        return last.logits.reshape(-1)

    def step(self, token: int, interrupt: Interrupt) -> Logits:
        """Append one token to the cache."""
        self._check([token])
        if len(self._cache.ids) >= self.context:
            raise InputError(f"The context of {self.context:,} tokens is full.")
        logits = self._pass([token], len(self._cache.ids), interrupt, stepped=True, logit_rows=[0]).logits
        self._cache.advance([token], stepped=not self.kernels.split_independent)
        return logits.reshape(-1)

    def score_following(
        self, ids: Sequence[int], count: int, interrupt: Interrupt, report: Report = unreported
    ) -> Iterator[Logits]:
        """Read `ids`, and give the logits that follow each of the last `count`. Each token runs once at most."""
        first = len(ids) - count
        self._check(ids)
        self.rewind(min(self.cached(ids), first))
        for result in self._read(ids, interrupt, report, logits_from=first):
            yield from result.logits

    def read_states(self, ids: Sequence[int], interrupt: Interrupt) -> Floats:
        """Read a short text from its start, and give its residual stream, as in an `Inspection`."""
        self._check(ids)
        self.rewind(0)
        results = self._read(ids, interrupt, unreported, logits_from=len(ids), inspect=True)
        return np.concatenate([result.states for result in results], axis=1)

    def score_ahead(self, tokens: Sequence[int], interrupt: Interrupt) -> NDArray[np.float32]:
        """The logits after each of `tokens`, were they appended. `accept` then takes their rows in turn."""
        self._check(tokens)
        rows = range(len(tokens))
        return self._pass(tokens, len(self._cache.ids), interrupt, stepped=False, logit_rows=rows).logits

    def accept(self, tokens: Sequence[int]) -> None:
        """Append the next of the tokens that `score_ahead` has just computed. The model does not run."""
        self._cache.advance(tokens, stepped=False)

    # Looking changes nothing: the rest leaves the cache exactly as it was.

    def keys(self, layer: int, length: int) -> Floats:
        """The first cached keys, `[kv_heads, length, head_size]`. It may be a view of the cache."""
        return self.graph.keys(layer, length)

    def values(self, layer: int, length: int) -> Floats:
        """As `keys`."""
        return self.graph.values(layer, length)

    def passes(self, length: int, longest: int) -> Iterator[range]:
        """Runs of the first cached positions that `inspect` rounds just as they were first computed."""
        return passes(range(length), longest, self._cache.stepped)

    @contextlib.contextmanager
    def before(self, position: int) -> Iterator[None]:
        """Rewind to a cached position for one `step`, and then put everything back."""
        cache = self._cache
        ids, stepped = list(cache.ids), set(cache.stepped)
        with self.graph.preserving(slice(position, position + 1)):
            cache.rewind(position)
            try:
                yield
            finally:
                cache.ids, cache.stepped = ids, stepped

    def logits_after(self, length: int, interrupt: Interrupt) -> Logits:
        """The logits that followed this many of the cached tokens."""
        return self.score(range(length - 1, length), interrupt).reshape(-1)

    def score(self, positions: range, interrupt: Interrupt) -> NDArray[np.float32]:
        """The logits that followed each of these positions, `[positions, vocabulary]`."""
        return self._rerun(positions, interrupt, range(len(positions)), ()).logits

    def inspect(self, positions: range, interrupt: Interrupt, *, lens: bool = False) -> Inspection:
        """With `lens`, the logits are the last position's after each layer, through the final norm and the head."""
        if self.opaque:
            raise InputError(self.opaque)
        count, layers = len(positions), self.graph.layers
        # The graph offers each layer's inspected states after the pass's own rows, so they count from the end.
        lens_rows = [(layer + 1 - layers) * count - 1 for layer in range(layers)] if lens else []
        return self._rerun(positions, interrupt, lens_rows, range(count))

    def _like(self, graph: Graph, hooks: Hooks | None) -> "Decoder":
        return Decoder(graph, self.placement, self.kernels, self.open_hooked, hooks, self.files)

    def _read(
        self,
        ids: Sequence[int],
        interrupt: Interrupt,
        report: Report,
        *,
        logits_from: int,
        split: PassSplit | None = None,
        inspect: bool = False,
    ) -> Iterator[Inspection]:
        """Append the rest of `ids` to the cache, and give each pass's result, with logits from that position on."""
        alone = split.stepped() if split and not self.kernels.split_independent else set()
        for run in passes(range(len(self._cache.ids), len(ids)), CHUNK, alone):
            report(Progress("prefill", run.start, len(ids)))
            tokens, stepped, rows = ids[run.start : run.stop], run.start in alone, range(len(run))
            scored, inspected = rows[max(logits_from - run.start, 0) :], rows if inspect else ()
            result = self._pass(
                tokens, run.start, interrupt, stepped=stepped, logit_rows=scored, inspect_rows=inspected
            )
            self._cache.advance(tokens, stepped=stepped)
            yield result

    def _rerun(
        self, positions: range, interrupt: Interrupt, logit_rows: Sequence[int], inspect_rows: Sequence[int]
    ) -> Inspection:
        start, end = positions.start, positions.stop
        if not 0 <= start < end <= len(self._cache.ids):
            raise InputError(f"Position {end - 1:,} is outside the {len(self._cache.ids):,} tokens that were read.")
        stepped = len(positions) == 1 and start in self._cache.stepped
        with self.graph.preserving(slice(start, end + 1)):
            ids = self._cache.ids[start:end]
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
        with self.reading_files():
            result = self.graph.run(
                ids, start, interrupt, stepped=stepped, logit_rows=logit_rows, inspect_rows=inspect_rows
            )
        if not np.isfinite(result.logits).all():
            if self.hooks and self.hooks.shift.any():
                raise InputError(TOO_STRONG)
            raise TokenglassError("The model gave logits that are not numbers. Its weights may be damaged.")
        return result
