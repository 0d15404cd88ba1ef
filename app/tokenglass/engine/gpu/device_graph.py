"""Our converter's graph with its cache in a GPU's memory. Only what was asked for comes back from a pass."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from tokenglass.engine.gpu.backend import Gpu
from tokenglass.engine.gpu.device_buffers import DeviceRows
from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.protocol import Floats, Inspection
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import TokenglassError


class DeviceGraph(ConvertedGraph):
    """A converted model's session on a GPU, with a cache there that doubles as it fills.

    A pass of more than `longest_pass` tokens is run in pieces. 0 is no limit.
    """

    def __init__(
        self, session: Any, context: int, gpu: Gpu, longest_pass: int = 0, rows: DeviceRows | None = None
    ) -> None:
        self.longest_pass = longest_pass
        past = next(value for value in session.get_inputs() if value.name.startswith("past."))
        dtype = np.float16 if past.type == "tensor(float16)" else np.float32
        self._gpu, self._rows = gpu, rows or DeviceRows(gpu, past.shape[1], past.shape[3], dtype)
        super().__init__(session, context)

    def _make_cache(self, past: Sequence[Any]) -> None:
        self._names = [value.name for value in past]
        self.bytes_per_token = len(past) * self._rows.row_bytes
        self.capacity = min(self.context, self._gpu.backend.first_capacity)
        self._hold(self._rows.zeros(len(past), self.capacity))

    def twin(self, context: int) -> "DeviceGraph":
        return DeviceGraph(self.session, context, self._gpu, self.longest_pass, self._rows)

    @contextlib.contextmanager
    def preserving(self, rows: slice) -> Iterator[None]:
        kept = range(self.capacity)[rows]
        saved = self._rows.copy_out(self.on_device, kept) if kept else []
        try:
            yield
        finally:
            if saved:
                self._rows.copy_in(self.on_device, kept, saved)

    def copy_rows(self, source: Self, length: int) -> bool:
        self._make_room(length)
        self._rows.copy_in(self.on_device, range(length), self._rows.copy_out(source.on_device, range(length)))
        return True

    def keys(self, layer: int, length: int) -> Floats:
        return self._rows.fetch(self.on_device[2 * layer], length)

    def values(self, layer: int, length: int) -> Floats:
        return self._rows.fetch(self.on_device[2 * layer + 1], length)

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
        self._make_room(start + len(ids) + 1)
        if 0 < self.longest_pass < len(ids):
            return self._run_in_pieces(ids, start, interrupt, logit_rows, inspect_rows)
        # With nothing to fetch, a pass would return while the GPU still had it queued, out of Stop's reach.
        rows = logit_rows if len(logit_rows) else [0]
        result = super().run(ids, start, interrupt, stepped=stepped, logit_rows=rows, inspect_rows=inspect_rows)
        return replace(result, logits=result.logits[: len(logit_rows)])

    def _run_in_pieces(
        self,
        ids: Sequence[int],
        start: int,
        interrupt: Interrupt,
        logit_rows: Sequence[int],
        inspect_rows: Sequence[int],
    ) -> Inspection:
        """The pieces are of one size, give or take a token. `inspect_rows` must ascend."""
        count = -(-len(ids) // self.longest_pass)
        logits = np.empty((len(logit_rows), self.vocabulary), np.float32)
        results = []
        for first, end in itertools.pairwise(len(ids) * piece // count for piece in range(count + 1)):
            inspected = [index for index, row in enumerate(inspect_rows) if first <= row < end]
            # The head is offered the pass's rows, and then, counted from the end, the inspected ones of each layer.
            renumbered = {row: row - first for row in range(first, end)}
            for layer, (here, index) in itertools.product(range(-self.layers, 0), enumerate(inspected)):
                renumbered[layer * len(inspect_rows) + index] = layer * len(inspected) + here
            wanted = [index for index, row in enumerate(logit_rows) if row in renumbered]
            result = self.run(
                ids[first:end],
                start + first,
                interrupt,
                stepped=False,
                logit_rows=[renumbered[logit_rows[index]] for index in wanted],
                inspect_rows=[inspect_rows[index] - first for index in inspected],
            )
            logits[wanted] = result.logits
            results.append(result)
        states = np.concatenate([result.states for result in results], axis=1)
        return Inspection(states, np.concatenate([result.qkv for result in results], axis=1), logits)

    def _make_room(self, length: int) -> None:
        capacity = self.capacity
        while capacity < min(length, self.context):
            capacity = min(2 * capacity, self.context)
        if capacity == self.capacity:
            return
        larger = self._larger(capacity)
        if larger is None:
            raise TokenglassError(
                f"The GPU has no memory for more than {self.capacity:,} tokens. Nothing is lost: close other programs "
                "that use it and try again, or choose a shorter context or the CPU."
            )
        self._hold(larger)
        self.capacity = capacity

    def _larger(self, capacity: int) -> list[Any] | None:
        """Larger copies of the buffers. A failure is no exception, whose traceback would keep the GPU's memory."""
        try:
            larger = self._rows.zeros(len(self._names), capacity)
            self._rows.copy_in(larger, range(self.capacity), self.on_device)
            # WebGPU may answer a request that it cannot meet with a buffer that ignores what is written to it.
            for old, new in zip(self.on_device, larger, strict=True):
                if self._rows.fetch(old, 1).tobytes() != self._rows.fetch(new, 1).tobytes():
                    return None
        except TokenglassError:
            return None
        return larger

    def _hold(self, buffers: list[Any]) -> None:
        self.on_device = buffers
        for name, buffer in zip(self._names, buffers, strict=True):
            self._binding.bind_ortvalue_input(name, buffer)
            self._binding.bind_ortvalue_output(name.replace("past", "present"), buffer)
