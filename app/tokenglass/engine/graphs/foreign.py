"""Someone else's graph, run as it is. docs/onnx-exports.md lists the dialects."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tokenglass.engine.graphs.foreign_cache import Arrays, GrowingCache, SharedCache
from tokenglass.engine.graphs.protocol import Floats, Inspection
from tokenglass.engine.graphs.virtual_memory import SYSTEM_MEMORY, VirtualMemory
from tokenglass.engine.hooks import Hooks
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError, TokenglassError
from tokenglass.library.onnx.description import ForeignModel
from tokenglass.library.refusals import encoder_error

_NOTHING = np.empty((0, 0, 0), np.float32)
# Rounding moves a logit by far less than this share of their spread, and looking ahead by far more.
_LEAK = 0.02


class ForeignGraph:
    """A foreign model's session, with whichever kind of cache its graph has.

    `speculates` says whether one pass gives the logits of all its tokens. If not, each row takes a pass.
    """

    opaque = (
        "This ONNX export gives only its logits: its attention and hidden states stay inside the graph. "
        "To see them, open the model's safetensors, which Tokenglass converts itself."
    )

    def __init__(
        self, foreign: ForeignModel, session: Any, context: int, memory: VirtualMemory = SYSTEM_MEMORY
    ) -> None:
        self._foreign, self._session, self.context, self._memory = foreign, session, context, memory
        self.layers = len(foreign.cache) // 2
        self.bytes_per_token = sum(t.heads * t.head_size * np.dtype(t.dtype).itemsize for t in foreign.cache)
        self._one_token = foreign.one_token
        self._cache = self._new_cache()
        self._ids: list[int] = []
        self._long = False
        self.vocabulary, self.speculates = self._try_out()

    def twin(self, context: int) -> "ForeignGraph":
        twin = copy.copy(self)
        twin.context = context
        twin._cache, twin._ids, twin._long = twin._new_cache(), [], False
        return twin

    @contextlib.contextmanager
    def preserving(self, rows: slice) -> Iterator[None]:
        saved = self._cache, self._ids, self._long
        try:
            with self._cache.preserving(rows):
                yield
        finally:
            self._cache, self._ids, self._long = saved

    def copy_rows(self, source: "ForeignGraph", length: int) -> bool:
        return False

    def set_hooks(self, hooks: Hooks) -> None:
        raise InputError(self.opaque)

    def keys(self, layer: int, length: int) -> Floats:
        return self._cached(2 * layer, length)

    def values(self, layer: int, length: int) -> Floats:
        return self._cached(2 * layer + 1, length)

    def run(
        self,
        ids: Sequence[int],
        start: int,
        interrupt: Interrupt,
        *,
        stepped: bool,
        logit_rows: Sequence[int],
        inspect_rows: Sequence[int] = (),
    ) -> Inspection:
        if inspect_rows:
            raise InputError(self.opaque)
        # A lone prompt token gets a throwaway companion, so that it rounds as it would in any other chunk.
        accompanied = len(ids) == 1 and not stepped and self.speculates and start + 1 != self._foreign.rotary_switch
        text = [*self._ids[:start], *ids, *(ids if accompanied and self._foreign.cache else ())]
        wanted = [start + row for row in logit_rows]
        found: dict[int, Floats] = {}
        for first, end in pairwise([start, *self._cuts(start, len(text), wanted)]):
            rows = [position for position in wanted if first <= position < end]
            if rows or self._foreign.cache:
                logits = self._pass(text[:end], first, end - min(rows, default=end - 1), interrupt)
                found |= {position: logits[position - end] for position in rows}
        self._ids = text
        picked = np.array([found[position] for position in wanted], np.float32)
        return Inspection(_NOTHING, _NOTHING, picked.reshape(len(wanted), self.vocabulary))

    def _cuts(self, start: int, end: int, wanted: Sequence[int]) -> list[int]:
        """Where each pass ends."""
        cuts = {end, self._foreign.rotary_switch or end}
        if self._one_token:
            cuts.update(range(start + 1, end))
        elif not self.speculates:
            cuts.update(position + 1 for position in wanted)
        return sorted(cut for cut in cuts if start < cut <= end)

    def _pass(self, text: list[int], start: int, keep: int, interrupt: Interrupt) -> Floats:
        """Read `text` from `start` on. The result is `[rows, vocabulary]`, and its rows end with the text's."""
        long = len(text) > (self._foreign.rotary_switch or len(text))
        cache = self._cache
        if not self._foreign.cache:
            start = 0
        elif long != self._long:  # Every cached key has the other rotary encoding.
            cache, start = self._new_cache(), 0
        try:
            logits = cache.run(self._inputs(text, start, keep), start, len(text), interrupt.options)
        except TokenglassError:
            raise
        except Exception as error:  # ONNX Runtime's exceptions have no common base.
            interrupt.check()
            raise TokenglassError(f"The model failed to run: {error}") from error
        self._cache, self._ids, self._long = cache, text, long
        return logits.reshape(-1, logits.shape[-1])

    def _inputs(self, text: list[int], start: int, keep: int) -> Arrays:
        positions = np.arange(start, len(text))
        values: dict[str, Any] = {
            "ids": text[start:],
            "mask": np.ones(len(text)),
            "positions": positions,
            "cache_positions": positions,
            "branch": start > 0,
            "keep": keep,
        }
        return {
            wanted.name: np.array(values[role], wanted.dtype, ndmin=wanted.rank)
            for role, wanted in self._foreign.inputs.items()
        }

    def _try_out(self) -> tuple[int, bool]:
        """The vocabulary's size, and whether a pass gives every row. What a graph declares is not always so."""
        if "branch" in self._foreign.inputs and not self._one_token:
            # Older merged graphs were traced with one new token, and have no causal mask once there is a past.
            try:
                self._one_token = self._looks_ahead(1)
            except TokenglassError:
                self._one_token = True
        elif not self._foreign.cache and self._foreign.precision == "fp32" and self._looks_ahead(0):
            raise encoder_error(f"{self._foreign.graph.name} lets a token see later ones: it is an encoder")
        logits = self._pass([0] if self._one_token else [0, 1], 0, 2 - self._one_token, Interrupt())
        return logits.shape[-1], len(logits) == 2

    def _looks_ahead(self, start: int) -> bool:
        """Whether the logits at `start` change with the token that follows."""
        if start:
            self._pass([0] * start, 0, 1, Interrupt())
        first, second = (self._pass([0] * start + [1, last], start, 2, Interrupt()) for last in (2, 3))
        return len(first) > 1 and bool(np.abs(first[-2] - second[-2]).max() > _LEAK * first[-2].std(dtype=np.float32))

    def _cached(self, index: int, length: int) -> Floats:
        if not self._foreign.cache:
            raise InputError("This ONNX export has no cache: it reads the whole text again for each token.")
        return self._cache.buffers[index][0, :, :length].astype(np.float32, copy=False)

    def _new_cache(self) -> SharedCache | GrowingCache:
        # Another provider would copy a shared buffer's whole capacity to the device and back in every pass.
        shared = self._foreign.in_place and self._session.get_providers() == ["CPUExecutionProvider"]
        if shared:
            return SharedCache(self._foreign, self._session, self.context, self._memory)
        return GrowingCache(self._foreign, self._session)
