"""A model that is ready to chat: its decoder, tokenizer and template together."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tokenglass.engine.converted import ConvertedGraph
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.foreign import ForeignGraph
from tokenglass.engine.graph import Dialect
from tokenglass.engine.opening import open_decoder
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library import store
from tokenglass.library.examination import check_vocabulary, chosen_graph, open_export, read_text_files
from tokenglass.library.export import Export
from tokenglass.library.folder import GRAPH, TEXT_FILES, verify
from tokenglass.library.room import check_memory
from tokenglass.library.source import Source, digest, stamps
from tokenglass.progress import Progress, Report
from tokenglass.text.template import ChatTemplate, special_tokens
from tokenglass.text.tokenizer import Tokenizer, listed_ids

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
    """What a reply remembers of the model that made it. `name` is what `--model` takes.

    `weights` is a digest that changes when they are replaced. A catalogue model is pinned, and has none.
    """

    name: str
    title: str
    precision: str
    device: str
    context: int
    weights: str = ""


@dataclass(frozen=True)
class Model:
    """`folder` holds the tokenizer's files."""

    info: ModelInfo
    folder: Path
    decoder: Decoder
    tokenizer: Tokenizer
    template: ChatTemplate | None
    end_tokens: frozenset[int]
    graph_file: Path


def load_model(choice: ModelChoice, report: Report) -> Model:
    """Load a model that is installed. This never uses the network."""
    source, root = choice.source, choice.folder
    report(Progress("load"))
    export: Export | None
    if source.export:
        export = open_export(root, chosen_graph(source, choice.precision))
        name, summary = source.name, store.Summary(source.title, export.precision, export.context, export.size)
        weights = digest(stamps([export.graph, *export.weights]))
    else:
        manifest = verify(root, report)
        export = open_export(root, manifest.export) if manifest.export else None
        name = source.name if root == source.folder or source.entry else manifest.name
        summary = store.Summary(manifest.title, manifest.precision, manifest.context, manifest.size)
        measured = sorted(measure for file, measure in manifest.files.items() if file not in TEXT_FILES)
        weights = "" if source.entry else digest(measured)
    context = choice.context or summary.context
    if not MIN_CONTEXT <= context <= summary.context:
        raise InputError(f"This model's context can be {MIN_CONTEXT} to {summary.context:,} tokens, not {context:,}.")
    check_memory(summary.title, summary.bytes, now=True)

    folder, graph = (export.folder, export.graph) if export else (root, root / GRAPH)
    tokenizer, template = read_text_files(folder, export.vocabulary if export else None)
    dialect: Dialect = partial(ForeignGraph, export) if export else ConvertedGraph
    decoder = open_decoder(graph, context, choice.device, choice.threads, dialect=dialect, report=report)
    check_vocabulary(tokenizer, template, decoder.vocabulary)
    info = ModelInfo(name, summary.title, summary.precision, decoder.device, context, weights)
    ends = _end_tokens(folder, tokenizer).union(export.end_tokens if export else ())
    return Model(info, folder, decoder, tokenizer, template, ends, graph)


def _end_tokens(folder: Path, tokenizer: Tokenizer) -> frozenset[int]:
    """Models name their end tokens in any of three files, as one ID or a list. Each of them ends a reply."""
    found = [tokenizer.controls.get(special_tokens(folder).get("eos_token", ""))]
    for name in ("config.json", "generation_config.json"):
        found += listed_ids(read_json_object(folder / name, optional=True).get("eos_token_id"))
    return frozenset(token for token in found if token is not None)
