"""A model in GGUF files, offered to the converter as a checkpoint is: a description, text files and weights."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from tokenglass.convert.architecture import describe
from tokenglass.errors import InputError
from tokenglass.library.gguf.config import read_config
from tokenglass.library.gguf.files import read_model
from tokenglass.library.gguf.header import damaged
from tokenglass.library.gguf.metadata import Metadata
from tokenglass.library.gguf.tokenizer import Vocabulary
from tokenglass.library.gguf.weights import QUANTISED_TYPES, GgufWeights

# llama.cpp's names for the sampler settings that a model recommends, and transformers'.
_SAMPLER = {"temp": "temperature", "top_k": "top_k", "top_p": "top_p", "min_p": "min_p"}
_SAMPLER |= {"penalty_repeat": "repetition_penalty"}


class GgufModel:
    """Opening one reads only the headers, and refuses whatever the converter could not build exactly."""

    def __init__(self, first: Path) -> None:
        self._header = header = read_model(first)
        self._metadata = Metadata(first, header.metadata)
        dialect, self._config = read_config(self._metadata, header.tensors)
        try:
            self.architecture = describe(self._config)
        except InputError as error:
            raise InputError(f"{first} cannot be converted. {error}") from error
        self.weights = GgufWeights(first, header.tensors, self.architecture, interleaved=dialect.interleaved)
        self._vocabulary = Vocabulary(self._metadata)
        tokens, rows = len(self._vocabulary.tokens), self.architecture.vocabulary
        if tokens != rows:
            raise damaged(first, f"it has {tokens:,} tokens, and embeddings for {rows:,}")

    def write_text_files(self, folder: Path) -> None:
        """The configuration, the tokenizer and the template, as transformers keeps them."""
        vocabulary = self._vocabulary
        named = {role: vocabulary.roles[role] for role in ("bos", "eos", "unk", "pad") if role in vocabulary.roles}
        ids = {"bos_token_id": named.get("bos"), "eos_token_id": vocabulary.ends}
        files = {
            "config.json": self._config | ids,
            "generation_config.json": ids | self._sampler(),
            "tokenizer.json": vocabulary.tokenizer_json(),
            # The template goes here too, since JSON keeps its line ends and control characters as they are.
            "tokenizer_config.json": {f"{role}_token": vocabulary.tokens[token] for role, token in named.items()}
            | {"chat_template": self._metadata.text("tokenizer.chat_template", "") or None},
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            text = json.dumps(content, ensure_ascii=False, indent=None if name == "tokenizer.json" else 1)
            (folder / name).write_text(text, encoding="utf-8")

    @property
    def rounding(self) -> str:
        """What the file's weights are, as a sentence."""
        matrices = [tensor for tensor in self._header.tensors.values() if len(tensor.shape) > 1]
        counts = Counter[str]()
        for tensor in matrices:
            counts[tensor.type] += math.prod(tensor.shape)
        types = ", ".join(name for name, _ in counts.most_common())
        if counts.keys().isdisjoint(QUANTISED_TYPES):
            return f"The numbers are those of this file's weights, as it stores them ({types})."
        bits = 8 * sum(tensor.size for tensor in matrices) / counts.total()
        return (
            f"The numbers are those of this file's rounded weights ({types}; {bits:.1f} bits each), "
            "not of the model as it was trained."
        )

    def _sampler(self) -> dict[str, Any]:
        given = {ours: self._header.metadata.get(f"general.sampling.{theirs}", -1) for theirs, ours in _SAMPLER.items()}
        settings = {name: value for name, value in given.items() if type(value) in (int, float) and 0 <= value < 2**31}
        return settings and {"do_sample": True, **settings}
