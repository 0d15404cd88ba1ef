"""What is known of someone else's ONNX decoder before it runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Role = Literal["ids", "mask", "positions", "cache_positions", "branch", "keep"]


@dataclass(frozen=True)
class CacheTensor:
    """One layer's keys or values, `[1, heads, length, head_size]`."""

    past: str
    present: str
    heads: int
    head_size: int
    dtype: str


@dataclass(frozen=True)
class Input:
    name: str
    dtype: str
    rank: int


@dataclass(frozen=True)
class ForeignModel:
    """An ONNX decoder that someone else exported, as read from its files.

    `folder` holds the tokenizer, and `weights` are the files that `graph` reads besides its own.

    `cache` is empty if the graph has none. `in_place` says that one buffer can be both past and present. `one_token`
    graphs take a single token a pass. In a text longer than `rotary_switch`, every position has another rotary
    encoding. `vocabulary` is None where the graph leaves it open.
    """

    folder: Path
    graph: Path
    weights: tuple[Path, ...]
    precision: str
    context: int
    vocabulary: int | None
    inputs: dict[Role, Input]
    logits: str
    cache: tuple[CacheTensor, ...]
    in_place: bool
    one_token: bool
    rotary_switch: int | None
    end_tokens: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in (self.graph, *self.weights))
