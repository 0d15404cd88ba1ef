"""The graph that our own converter writes. docs/formats.md lists its inputs and outputs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np

from tokenglass.engine.graphs.buffers import CacheBuffers, Layout, place
from tokenglass.engine.graphs.protocol import Floats, Inspection
from tokenglass.engine.graphs.virtual_memory import SYSTEM_MEMORY, VirtualMemory
from tokenglass.engine.hooks import Hooks
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import TokenglassError


class ConvertedGraph:
    """A converted model's session, with its cache in the computer's own memory."""

    opaque = None
    speculates = True
    _rounds_one_token_differently = True

    def __init__(self, session: Any, context: int, memory: VirtualMemory = SYSTEM_MEMORY) -> None:
        self.session, self.context, self._memory = session, context, memory
        self._shapes = {output.name: output.shape for output in session.get_outputs()}
        self.vocabulary: int = self._shapes["logits"][-1]
        past = [value for value in session.get_inputs() if value.name.startswith("past.")]
        self.layers = len(past) // 2
        self._binding = session.io_binding()
        self._hooks: Hooks | None = None
        self._hooks_bound_for: int | None = None
        self._make_cache(past)

    def _make_cache(self, past: Sequence[Any]) -> None:
        _, kv_heads, _, head_size = past[0].shape
        self.buffers = CacheBuffers([Layout((1, kv_heads, self.context, head_size))] * len(past), self._memory)
        self.bytes_per_token: int = sum(buffer[:, :, 0].nbytes for buffer in self.buffers)
        # Each buffer is both the past and the present, so a pass writes its rows in place.
        for value, buffer in zip(past, self.buffers, strict=True):
            self._binding.bind_input(value.name, *place(buffer))
            self._binding.bind_output(value.name.replace("past", "present"), *place(buffer))

    def _make_room(self, length: int) -> None:
        self.buffers.commit(length)

    def twin(self, context: int) -> "ConvertedGraph":
        return ConvertedGraph(self.session, context, self._memory)

    def preserving(self, rows: slice) -> AbstractContextManager[None]:
        return self.buffers.preserving(rows)

    def copy_rows(self, source: Self, length: int) -> bool:
        self.buffers.copy_from(source.buffers, length)
        return True

    def set_hooks(self, hooks: Hooks) -> None:
        self._hooks = hooks

    def keys(self, layer: int, length: int) -> Floats:
        return self.buffers[2 * layer][0, :, :length]

    def values(self, layer: int, length: int) -> Floats:
        return self.buffers[2 * layer + 1][0, :, :length]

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
        # A lone prompt token gets a throwaway companion, so that it rounds as it would in any other chunk.
        tokens = [*ids, ids[0]] if len(ids) == 1 and not stepped and self._rounds_one_token_differently else ids
        total = start + len(tokens)
        self._make_room(total)
        inputs: dict[str, Any] = {
            "input_ids": np.array([tokens], np.int64),
            "last_position": np.array([total - 1], np.int32),
            "total_length": np.array(total, np.int32),
            "logit_rows": np.array(logit_rows, np.int64),
            "inspect_rows": np.array(inspect_rows, np.int64),
        }
        opening_tokens = 0 if start else len(tokens)
        if self._hooks and opening_tokens != self._hooks_bound_for:
            inputs.update(self._hooks.inputs(opening_tokens))
            self._hooks_bound_for = opening_tokens
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        shapes = {name: (self._shapes[name][0], len(inspect_rows), self._shapes[name][2]) for name in ("states", "qkv")}
        shapes["logits"] = (1, len(logit_rows), self.vocabulary)
        outputs = {name: np.empty(shape, np.float32) for name, shape in shapes.items()}
        for name, output in outputs.items():
            self._binding.bind_output(name, *place(output))
        try:
            self.session.run_with_iobinding(self._binding, interrupt.options)
        except Exception as error:  # ONNX Runtime's exceptions have no common base.
            interrupt.check()
            raise TokenglassError(f"The model failed to run: {error}") from error
        return Inspection(outputs["states"], outputs["qkv"], outputs["logits"][0])
