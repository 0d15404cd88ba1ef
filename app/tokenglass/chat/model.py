"""A model that is ready to chat: its decoder, tokenizer and template together."""

from dataclasses import dataclass
from pathlib import Path

from tokenglass.engine.decoder import Decoder
from tokenglass.engine.opening import open_decoder
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library import store
from tokenglass.library.folder import GRAPH, verify
from tokenglass.library.source import Source
from tokenglass.progress import Progress, Report
from tokenglass.text.template import ChatTemplate, read_template, special_tokens
from tokenglass.text.tokenizer import Tokenizer

MIN_CONTEXT = 16


@dataclass(frozen=True)
class ModelChoice:
    """Which model to run, and how. With no `threads` ONNX Runtime chooses; with no `context` the model does."""

    source: Source
    precision: str = "int8"
    device: str = "auto"
    threads: int | None = None
    context: int | None = None

    @property
    def folder(self) -> Path:
        return store.location(self.source, self.precision)


@dataclass(frozen=True)
class ModelInfo:
    """What a reply remembers of the model that made it. `name` is what `--model` takes."""

    name: str
    title: str
    precision: str
    device: str
    context: int


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    folder: Path
    decoder: Decoder
    tokenizer: Tokenizer
    template: ChatTemplate | None
    end_tokens: frozenset[int]


def load_model(choice: ModelChoice, report: Report) -> Model:
    """Load a model that is installed. This never uses the network."""
    folder = choice.folder
    report(Progress("load"))
    manifest = verify(folder, report)
    context = choice.context or manifest.context
    if not MIN_CONTEXT <= context <= manifest.context:
        raise InputError(f"This model's context can be {MIN_CONTEXT} to {manifest.context:,} tokens, not {context:,}.")
    tokenizer = Tokenizer(folder)
    decoder = open_decoder(folder / GRAPH, context, choice.device, choice.threads)
    name = choice.source.name if folder == choice.source.folder else manifest.name
    info = ModelInfo(name, manifest.title, manifest.precision, decoder.device, context)
    return Model(info, folder, decoder, tokenizer, read_template(folder), _end_tokens(folder, tokenizer))


def _end_tokens(folder: Path, tokenizer: Tokenizer) -> frozenset[int]:
    """Models name their end tokens in any of three files, as one ID or a list. Each of them ends a reply."""
    found = [tokenizer.controls.get(special_tokens(folder).get("eos_token", ""))]
    for name in ("config.json", "generation_config.json"):
        value = read_json_object(folder / name, optional=True).get("eos_token_id")
        found += value if isinstance(value, list) else [value]
    return frozenset(token for token in found if isinstance(token, int))
