"""Runs the graph over a cache: token IDs in, next-token logits out."""

from collections.abc import Sequence, Set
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


class Decoder:
    """One thread at a time may use it. Any method that runs the model raises `Cancelled` when interrupted."""

    device = "cpu"

    def __init__(self, graph: Path, context: int, device: str = "auto", threads: int | None = None) -> None:
        self._session = open_session(graph, device, threads)
        self.context = context
        self.vocabulary: int = next(o.shape[-1] for o in self._session.get_outputs() if o.name == "logits")
        past = [value for value in self._session.get_inputs() if value.name.startswith("past.")]
        _, kv_heads, _, head_size = past[0].shape
        self.cache = Cache(len(past), kv_heads, context, head_size)

        # Each buffer is both the past and the present, so a pass writes its rows in place.
        self._binding = self._session.io_binding()
        for value, buffer in zip(past, self.cache.buffers, strict=True):
            place = ("cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)
            self._binding.bind_input(value.name, *place)
            self._binding.bind_output(value.name.replace("past", "present"), *place)
        self._binding.bind_cpu_input("inspect_rows", np.zeros(0, np.int64))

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
            logits = self._pass(ids[start:end], start, interrupt, stepped=start in alone, wanted=end == len(ids))
            self.cache.advance(ids[start:end], stepped=start in alone)
            if end == len(ids):
                return logits

    def step(self, token: int, interrupt: Interrupt) -> Logits:
        """Append one token to the cache."""
        if len(self.cache.ids) >= self.context:
            raise InputError(f"The context of {self.context:,} tokens is full.")
        logits = self._pass([token], len(self.cache.ids), interrupt, stepped=True)
        self.cache.advance([token], stepped=True)
        return logits

    def peek(self, ids: Sequence[int], interrupt: Interrupt) -> Logits | None:
        """The logits that followed `ids`, or None if they are not all cached. The cache is left exactly as it was."""
        if not ids or self.cache.common_prefix(ids) < len(ids):
            return None
        last = len(ids) - 1
        stepped = last in self.cache.stepped
        with self.cache.preserving(slice(last, last + 2)):
            return self._pass(ids[last:], last, interrupt, stepped=stepped)

    def _check(self, ids: Sequence[int]) -> None:
        if not 0 < len(ids) < self.context:
            raise InputError(f"A prompt needs 1 to {self.context - 1:,} tokens; this one has {len(ids):,}.")
        if min(ids) < 0 or max(ids) >= self.vocabulary:
            raise InputError(f"The prompt has a token ID outside the model's vocabulary of {self.vocabulary:,}.")

    def _pass(
        self, ids: Sequence[int], start: int, interrupt: Interrupt, *, stepped: bool, wanted: bool = True
    ) -> Logits:
        """Write the cache rows of `ids` from `start` on. Unless the logits are `wanted`, the head is skipped."""
        # A lone prompt token gets a throwaway companion, so that it rounds as it would in any other chunk.
        tokens = [*ids, ids[0]] if len(ids) == 1 and not stepped else ids
        total = start + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "last_position": np.array([total - 1], np.int32),
            "total_length": np.array(total, np.int32),
            "logit_rows": np.array([len(ids) - 1] if wanted else [], np.int64),
        }
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        logits = np.empty((1, int(wanted), self.vocabulary), np.float32)
        self._binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        try:
            self._session.run_with_iobinding(self._binding, interrupt.options)
        except Exception as error:  # ONNX Runtime's exceptions have no common base.
            interrupt.check()
            raise TokenglassError(f"The model failed to run: {error}") from error
        if not np.isfinite(logits).all():
            raise TokenglassError("The model gave logits that are not numbers. Its weights may be damaged.")
        return logits.reshape(-1)
