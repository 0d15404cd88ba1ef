"""Turns a text into a vector that stands for its meaning, with all-MiniLM-L6-v2."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import tokenizers
from numpy.typing import NDArray

from tokenglass.engine.cores import fast_cores
from tokenglass.engine.runtime import default_threads, open_session
from tokenglass.library import embedding_model
from tokenglass.text.tokenizer import well_formed

DIMENSIONS = 384
MAX_TOKENS = 256


class Embedder:
    """The embedding model, loaded from its folder. Safe to share between threads."""

    def __init__(self, folder: Path, threads: int | None = None) -> None:
        embedding_model.verify(folder)
        editable = tokenizers.Tokenizer.from_str((folder / embedding_model.TOKENIZER).read_text(encoding="utf-8"))
        editable.padding = editable.truncation = None  # The file pads and cuts to 128, which is half of a passage.
        self._tokenizer = editable.compile()
        self._session = open_session(folder / embedding_model.GRAPH, threads=1)
        self._threads = threads or default_threads(fast_cores()) or psutil.cpu_count(logical=False) or 1

    def tokenize(self, text: str) -> list[int]:
        """The tokens that count. Past `MAX_TOKENS` the text is cut, and keeps its closing token."""
        ids = self._encode(text)
        return ids if len(ids) <= MAX_TOKENS else [*ids[: MAX_TOKENS - 1], ids[-1]]

    def length(self, text: str) -> int:
        """In tokens, before any cut."""
        return len(self._encode(text))

    def embed_all(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        """A text to a core, which is quicker than sharing out so small a model's operators."""
        with ThreadPoolExecutor(self._threads, "tokenglass-embed") as pool:
            return list(pool.map(self.embed, texts))

    def embed(self, text: str) -> NDArray[np.float32]:
        """The mean of the tokens' last states, with length 1, so that a dot product is a cosine.

        There are no batches: the graph rounds to 8 bits by the range of its whole input, so a text's vector would
        depend on its neighbours.
        """
        ids = np.array([self.tokenize(text)], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: NDArray[np.float32] = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(well_formed(text), encode_special_tokens=True).ids
