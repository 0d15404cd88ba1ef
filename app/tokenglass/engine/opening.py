"""Opens a model's graph on a device."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenglass.engine.converted import ConvertedGraph
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.graph import Graph
from tokenglass.engine.runtime import open_session

Dialect = Callable[[Any, int], Graph]
"""Makes a graph from a session and a context length."""


def open_decoder(
    path: Path, context: int, device: str = "auto", threads: int | None = None, dialect: Dialect = ConvertedGraph
) -> Decoder:
    return Decoder(dialect(open_session(path, device, threads), context))
