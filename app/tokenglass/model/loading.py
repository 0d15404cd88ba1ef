"""Loads an installed model."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tokenglass.engine.constrainer import Vocabulary
from tokenglass.engine.devices import SYSTEM_GPUS, Gpus
from tokenglass.engine.graphs.converted import ConvertedGraph
from tokenglass.engine.graphs.foreign import ForeignGraph
from tokenglass.engine.graphs.protocol import Dialect
from tokenglass.engine.kernels.choice import AUTO
from tokenglass.engine.opening import open_decoder
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library import store
from tokenglass.library.catalogue import Entry
from tokenglass.library.examination import check_vocabulary, chosen_graph, open_foreign, read_text_files
from tokenglass.library.folder import GRAPH, TEXT_FILES, verify
from tokenglass.library.onnx.description import ForeignModel
from tokenglass.library.room import check_memory
from tokenglass.library.source import Source, digest, stamps
from tokenglass.model.loaded import Model, ModelInfo
from tokenglass.progress import Progress, Report
from tokenglass.text.prompt import closing_token
from tokenglass.text.template import ChatTemplate, special_tokens
from tokenglass.text.tokenizer import Tokenizer, listed_ids
from tokenglass.validation import convert

MIN_CONTEXT = 16
MAX_THREADS = 1024
_SAMPLING_KEYS = {name: name for name in ("temperature", "top_p", "top_k", "min_p")} | {
    "repeat_penalty": "repetition_penalty"
}


@dataclass(frozen=True)
class ModelChoice:
    """Which model to run, and how. With no `threads` each fast core gets one.

    With no `context` it is the model's own, up to `context_limit`, which unlike `context` suits any model. `kernels` is
    as `open_decoder` takes it.
    """

    source: Source
    precision: str = "int8"
    device: str = "auto"
    threads: int | None = None
    context: int | None = None
    context_limit: int | None = None
    kernels: str = AUTO

    @property
    def folder(self) -> Path:
        return store.location(self.source, self.precision)


def load_model(choice: ModelChoice, report: Report, gpus: Gpus = SYSTEM_GPUS) -> Model:
    """Load a model that is installed. This never uses the network."""
    source, root = choice.source, choice.folder
    report(Progress("load"))
    foreign: ForeignModel | None
    if source.foreign:
        foreign = open_foreign(root, chosen_graph(source, choice.precision))
        name, summary = source.name, store.Summary(source.title, foreign.precision, foreign.context, foreign.size)
        weights = digest(stamps([foreign.graph, *foreign.weights]))
    else:
        manifest = verify(root, report)
        foreign = open_foreign(root, manifest.foreign) if manifest.foreign else None
        name = source.name if root == source.folder or source.entry else manifest.name
        summary = store.Summary(manifest.title, manifest.precision, manifest.context, manifest.size)
        measured = sorted(measure for file, measure in manifest.files.items() if file not in TEXT_FILES)
        weights = "" if source.entry else digest(measured)
    longest = min(summary.context, choice.context_limit or summary.context)
    context = longest if choice.context is None else choice.context
    if not MIN_CONTEXT <= context <= summary.context:
        raise InputError(f"This model's context can be {MIN_CONTEXT} to {summary.context:,} tokens, not {context:,}.")
    check_memory(summary.title, summary.bytes, now=True)

    folder, graph = (foreign.folder, foreign.graph) if foreign else (root, root / GRAPH)
    tokenizer, template = read_text_files(folder, foreign.vocabulary if foreign else None)
    dialect: Dialect = partial(ForeignGraph, foreign) if foreign else ConvertedGraph
    decoder = open_decoder(
        graph,
        context,
        choice.device,
        choice.threads,
        dialect=dialect,
        report=report,
        gpus=gpus,
        kernels=choice.kernels,
        weights=foreign.weights if foreign else (),
    )
    check_vocabulary(tokenizer, template, decoder.vocabulary)
    info = ModelInfo(name, summary.title, summary.precision, decoder.device, context, weights, decoder.kernels.name)
    ends = _end_tokens(folder, tokenizer, template).union(foreign.end_tokens if foreign else ())
    vocabulary = Vocabulary(tokenizer, decoder.vocabulary, ends)
    return Model(
        info, folder, decoder, tokenizer, template, ends, graph, vocabulary, _recommended(folder, source.entry)
    )


def _recommended(folder: Path, entry: Entry | None) -> Sampling | None:
    """From the catalogue, which has read the model's card, or else from generation_config.json."""
    config = read_json_object(folder / "generation_config.json", optional=True)
    given = {ours: config[theirs] for ours, theirs in _SAMPLING_KEYS.items() if config.get(theirs) is not None}
    if given and config.get("do_sample") is False:
        given["temperature"] = 0
    given = dict(entry.sampling) if entry and entry.sampling else given
    try:
        return convert({"temperature": 1, "top_p": 1} | given, Sampling) if given else None
    except InputError:  # Advice that cannot be followed is no reason to refuse the model.
        return None


def _end_tokens(folder: Path, tokenizer: Tokenizer, template: ChatTemplate | None) -> frozenset[int]:
    """Models name their end tokens in any of three files, or only in the template. Each of them ends a reply."""
    found = [tokenizer.controls.get(special_tokens(folder).get("eos_token", ""))]
    found.append(closing_token(tokenizer, template) if template else None)
    for name in ("config.json", "generation_config.json"):
        found += listed_ids(read_json_object(folder / name, optional=True).get("eos_token_id"))
    return frozenset(token for token in found if token is not None)
