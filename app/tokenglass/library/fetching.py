"""Decides which of a repository's files to download. Whatever can be refused is refused before the weights."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tokenglass.convert.checkpoint import INDEX_FILE, weight_files
from tokenglass.errors import InputError
from tokenglass.folders import data_folder
from tokenglass.library import examination
from tokenglass.library.download import Download
from tokenglass.library.folder import PRECISION_NAMES, TEXT_FILES
from tokenglass.library.onnx import layout
from tokenglass.library.onnx.config import ForeignConfig, locate
from tokenglass.library.refusals import refuse_by_name
from tokenglass.library.room import check_disk, check_memory
from tokenglass.library.source import Source
from tokenglass.progress import Report


@dataclass(frozen=True)
class Fetched:
    """A finished download.

    `chosen` is None for a checkpoint. For a foreign model it is what `layout.choose` gave for the precisions `serves`.
    """

    folder: Path
    chosen: str | None = None
    serves: tuple[str, ...] = ()


class Repository:
    def __init__(self, source: Source, cache: Path, report: Report) -> None:
        assert source.repository
        self._source, self._name = source, source.repository
        self._download = Download(source.repository, source.entry.revision if source.entry else None, cache, report)
        self._names = self._download.available

    def fetch_text(self) -> Path:
        """The folder with the tokenizer and the template."""
        place = self._text_place(self._choose("int8"))
        return self._fetch_text(place) / place

    def fetch_model(self, precision: str) -> Fetched:
        chosen = self._choose(precision)
        if chosen and (self._source.graph or not layout.has_safetensors(self._names) or not self._convertible()):
            serves = tuple(other for other in PRECISION_NAMES if self._choose(other) == chosen)
            return Fetched(self._fetch_foreign(chosen), chosen, serves)
        return Fetched(self._fetch_checkpoint(precision))

    def _choose(self, precision: str) -> str | None:
        return self._source.graph or layout.choose(self._names, precision)

    def _convertible(self) -> bool:
        if "config.json" not in self._names:
            return False
        folder = self._download.fetch(["config.json"])
        try:
            examination.read_architecture(folder)
        except InputError:
            return False
        return True

    def _fetch_checkpoint(self, precision: str) -> Path:
        if not layout.has_safetensors(self._names):
            refuse_by_name(self._names, self._name)
        architecture = examination.read_architecture(self._download.fetch(["config.json"]))
        folder = self._fetch_text(PurePosixPath(), INDEX_FILE)
        examination.read_text_files(folder, architecture.vocabulary)
        weights, size = weight_files(folder), examination.converted_size(architecture, precision)
        check_memory(self._source.title, size, now=False)
        check_disk(self._source.title, data_folder(), self._download.remaining(weights) + size)
        return self._download.fetch(weights)

    def _fetch_foreign(self, chosen: str) -> Path:
        place, beside = self._text_place(chosen), PurePosixPath(chosen).parent
        root = self._fetch_text(place, str(beside / layout.GENAI_CONFIG))
        graph = locate(root, chosen)[1]
        ForeignConfig(root / place, root / beside)  # It refuses an encoder.
        self._fetch_large([graph], [graph])
        foreign = examination.open_foreign(root, chosen, whole=False)
        examination.read_text_files(foreign.folder, foreign.vocabulary)
        weights = [path.relative_to(root).as_posix() for path in foreign.weights]
        return self._fetch_large(weights, [graph, *weights])

    def _fetch_large(self, names: list[str], model: list[str]) -> Path:
        if missing := sorted(set(names) - self._names):
            raise InputError(f"{self._name} has no {missing[0]}, which its model needs. Use another export.")
        check_memory(self._source.title, self._download.size(model), now=False)
        check_disk(self._source.title, data_folder(), self._download.remaining(names))
        return self._download.fetch(names)

    def _text_place(self, chosen: str | None) -> PurePosixPath:
        beside = PurePosixPath(chosen or "").parent
        return beside if str(beside / "tokenizer.json") in self._names else PurePosixPath()

    def _fetch_text(self, place: PurePosixPath, *others: str) -> Path:
        if str(place / "tokenizer.json") not in self._names:
            raise examination.missing_tokenizer(self._name)
        return self._download.fetch(sorted(self._names & {*others, *(str(place / name) for name in TEXT_FILES)}))
