"""Runs the graph over a cache: token IDs in, next-token logits out."""

import copy
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.cache import Cache
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.runtime import open_session
from tokenglass.errors import InputError, TokenglassError
from tokenglass.progress import Progress, Report, unreported

Logits = NDArray[np.float32]
"""`[vocabulary]`"""

# Longer chunks are hardly faster, and they take more memory and report progress less often.
CHUNK = 64
SCRATCH_CONTEXT = 512


@dataclass(frozen=True)
class Inspection:
    """What happened inside the model at a run of positions.

    `states` is the residual stream, `[1 + 2 * layers, positions, hidden]`: the embedding, then each layer's state
    after its attention and after its feed-forward part. `qkv` is the packed queries, keys and values before the
    rotary encoding, `[layers, positions, (heads + 2 * kv_heads) * head_size]`. `logits` is `[rows, vocabulary]`.
    """

    states: NDArray[np.float32]
    qkv: NDArray[np.float32]
    logits: NDArray[np.float32]


class Decoder:
    """One thread at a time may use it. Any method that runs the model raises `Cancelled` when interrupted."""

    device = "cpu"

    def __init__(self, graph: Path, context: int, device: str = "auto", threads: int | None = None) -> None:
        self._session = open_session(graph, device, threads)
        self._shapes = {output.name: output.shape for output in self._session.get_outputs()}
        self.vocabulary: int = self._shapes["logits"][-1]
        self._bind_cache(context)

    def twin(self, context: int) -> "Decoder":
        """The same weights with a cache of their own."""
        twin = copy.copy(self)
        twin._bind_cache(context)
        return twin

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

    # Looking changes nothing: these three run cached positions again, and leave the cache exactly as it was.

    def peek(self, ids: Sequence[int], interrupt: Interrupt) -> Logits | None:
        """The logits that followed `ids`, or None if they are not all cached."""
        return self.score(range(len(ids) - 1, len(ids)), interrupt).reshape(-1) if self.holds(ids) else None

    def score(self, positions: range, interrupt: Interrupt) -> NDArray[np.float32]:
        """The logits that followed each of these positions, `[positions, vocabulary]`."""
        return self._rerun(positions, interrupt, range(len(positions)), ()).logits

    def inspect(self, positions: range, interrupt: Interrupt, *, lens: bool = False) -> Inspection:
        """With `lens`, the logits are the last position's after each layer, through the final norm and the head."""
        count, layers = len(positions), self._shapes["qkv"][0]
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
        with self.cache.preserving(slice(start, end + 1)):
            ids = self.cache.ids[start:end]
            return self._pass(ids, start, interrupt, stepped=stepped, logit_rows=logit_rows, inspect_rows=inspect_rows)

    def _bind_cache(self, context: int) -> None:
        """Each buffer is both the past and the present, so a pass writes its rows in place."""
        past = [value for value in self._session.get_inputs() if value.name.startswith("past.")]
        _, kv_heads, _, head_size = past[0].shape
        self.context = context
        self.cache = Cache(len(past), kv_heads, context, head_size)
        self._binding = self._session.io_binding()
        for value, buffer in zip(past, self.cache.buffers, strict=True):
            self._binding.bind_input(value.name, *_place(buffer))
            self._binding.bind_output(value.name.replace("past", "present"), *_place(buffer))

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
        """Write the cache rows of `ids` from `start` on, and return the graph's other outputs."""
        # A lone prompt token gets a throwaway companion, so that it rounds as it would in any other chunk.
        tokens = [*ids, ids[0]] if len(ids) == 1 and not stepped else ids
        total = start + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "last_position": np.array([total - 1], np.int32),
            "total_length": np.array(total, np.int32),
            "logit_rows": np.array(logit_rows, np.int64),
            "inspect_rows": np.array(inspect_rows, np.int64),
        }
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        shapes = {name: (self._shapes[name][0], len(inspect_rows), self._shapes[name][2]) for name in ("states", "qkv")}
        shapes["logits"] = (1, len(logit_rows), self.vocabulary)
        outputs = {name: np.empty(shape, np.float32) for name, shape in shapes.items()}
        for name, output in outputs.items():
            self._binding.bind_output(name, *_place(output))
        try:
            self._session.run_with_iobinding(self._binding, interrupt.options)
        except Exception as error:  # ONNX Runtime's exceptions have no common base.
            interrupt.check()
            raise TokenglassError(f"The model failed to run: {error}") from error
        if not np.isfinite(outputs["logits"]).all():
            raise TokenglassError("The model gave logits that are not numbers. Its weights may be damaged.")
        return Inspection(outputs["states"], outputs["qkv"], outputs["logits"][0])


def _place(array: NDArray[np.float32]) -> tuple[str, int, type, tuple[int, ...], int]:
    return "cpu", 0, np.float32, array.shape, array.ctypes.data
