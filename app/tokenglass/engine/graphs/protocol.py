"""What the decoder needs of a model's graph, whoever exported it and wherever it runs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tokenglass.engine.hooks import Hooks
from tokenglass.engine.interrupt import Interrupt

Floats = NDArray[np.float32]

AFTER_ATTENTION, AFTER_LAYER = slice(1, None, 2), slice(2, None, 2)
"""The rows of an `Inspection`'s `states` at these two points of every layer."""


@dataclass(frozen=True)
class Inspection:
    """What happened inside the model at a run of positions.

    `states` is the residual stream, `[1 + 2 * layers, positions, hidden]`: the embedding, then each layer's state
    after its attention and after its feed-forward part. `qkv` is the packed queries, keys and values before the
    rotary encoding, `[layers, positions, (heads + 2 * kv_heads) * head_size]`. `logits` is `[rows, vocabulary]`.
    """

    states: Floats
    qkv: Floats
    logits: Floats


class Graph(Protocol):
    """A session together with the keys and values of one cache. Row i of the cache belongs to position i."""

    @property
    def context(self) -> int: ...

    @property
    def vocabulary(self) -> int: ...

    @property
    def layers(self) -> int: ...

    @property
    def bytes_per_token(self) -> int:
        """Of keys and values, in every layer."""

    @property
    def opaque(self) -> str | None:
        """Why the graph cannot give its states and queries, or None if it can."""

    @property
    def speculates(self) -> bool:
        """Whether a pass over several tokens gives all their logits cheaply, so that speculation pays."""

    def twin(self, context: int) -> "Graph":
        """The same session with a cache of its own."""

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
        """Write the cache rows of `ids` from `start` on. One token that is not `stepped` may also write the next."""

    def preserving(self, rows: slice) -> AbstractContextManager[None]:
        """Put `rows` back as they were, whatever a pass writes there."""

    def copy_rows(self, source: Any, length: int) -> bool:
        """Take the first cache rows of a twin. False, with nothing changed, if this kind of graph cannot."""

    def set_hooks(self, hooks: Hooks) -> None:
        """For a graph that has hook points, before its first pass."""

    def keys(self, layer: int, length: int) -> Floats:
        """`[kv_heads, length, head_size]`. It may be a view of the cache."""

    def values(self, layer: int, length: int) -> Floats:
        """As `keys`."""


Dialect = Callable[[Any, int], Graph]
"""Makes a graph from a session and a context length."""
