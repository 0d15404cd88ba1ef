"""A rewritten graph, and where the weights that it needs are stored. A plan holds no weights."""

from dataclasses import dataclass

from tokenglass.engine.kernels.library import Matrix


@dataclass(frozen=True)
class Stored:
    """A tensor in a file beside the graph."""

    file: str
    offset: int
    dtype: str


@dataclass(frozen=True)
class Packing:
    """A matrix that goes at `offset` in the packed weights. `parts` has its codes and scales, or those of a pair."""

    matrix: Matrix
    offset: int
    parts: tuple[tuple[Stored, Stored], ...]


@dataclass(frozen=True)
class Plan:
    """A graph on the native operators, and how to pack its weights.

    `refusal` says why the model cannot be rewritten, if it cannot.
    """

    graph: bytes = b""
    packings: tuple[Packing, ...] = ()
    packed_bytes: int = 0
    refusal: str = ""
