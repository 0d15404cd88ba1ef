"""Picks the ONNX graph to run from a folder's or a repository's file names."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

GENAI_CONFIG = "genai_config.json"

# The words that exporters put in names, each precision's best first.
_WORDS = {
    "int4": ("q4", "int4", "uint4", "q4f16", "bnb4"),
    "int8": ("q8", "int8", "quantized", "qint8", "uint8", "quint8", "q8f16"),
    "fp16": ("fp16", "f16"),
}
# Where the wanted precision is missing, the next one is nearer to the weights as trained, if there is one.
_ORDER = {
    "int4": ("int4", "int8", "fp32", "fp16"),
    "int8": ("int8", "fp32", "fp16", "int4"),
    "fp16": ("fp16", "fp32", "int8", "int4"),
    "fp32": ("fp32", "fp16", "int8", "int4"),
}
# optimum splits a decoder into several files. The first of these does all that the later ones do.
_STEMS = ("model", "decoder_model_merged", "decoder_with_past_model", "decoder_model")
_OTHER_HARDWARE = {"npu", "qnn", "openvino", "directml", "dml", "cuda", "gpu", "web", "webgpu"}
_DEPTH = 3
_MOST_FOLDERS = 200


def choose(names: Collection[str], precision: str) -> str | None:
    """A graph, or the genai_config.json that names one. Graphs are looked for at the top and in onnx/."""
    paths = [PurePosixPath(name) for name in sorted(names)]
    configs = [path for path in paths if path.name == GENAI_CONFIG]
    described = {path.parent for path in configs}
    graphs = [p for p in paths if p.suffix == ".onnx" and str(p.parent) in (".", "onnx") and p.parent not in described]
    best = min(configs + graphs, key=lambda path: _rank(path, precision), default=None)
    return str(best) if best else None


def has_safetensors(names: Collection[str]) -> bool:
    return "model.safetensors" in names or "model.safetensors.index.json" in names


def list_files(folder: Path) -> list[str]:
    """The names that `choose` needs. The search is shallow and follows no link, since `folder` could be any."""
    names, waiting = [], [folder]
    for index, current in enumerate(waiting):  # The list grows as folders are found.
        try:
            entries = sorted(path for path in current.iterdir() if not path.name.startswith("."))
            for path in entries:
                if not path.is_dir():
                    names.append(path.relative_to(folder).as_posix())
                elif len(path.relative_to(folder).parts) <= _DEPTH and not path.is_symlink():
                    waiting.append(path)
        except OSError:
            if current == folder:
                raise
        if index == _MOST_FOLDERS:
            break
    return names


def _rank(path: PurePosixPath, precision: str) -> tuple[int, ...]:
    words = set(re.split("[^a-z0-9]+", str(path).lower()))
    marks = ((kind, place) for kind, known in _WORDS.items() for place, word in enumerate(known) if word in words)
    kind, place = next(marks, ("fp32", 0))
    stem = next((i for i, stem in enumerate(_STEMS) if path.name.startswith(stem)), len(_STEMS))
    unknown = stem == len(_STEMS) and path.name != GENAI_CONFIG
    elsewhere = "cpu" not in words and bool(words & _OTHER_HARDWARE)
    return unknown, elsewhere, _ORDER[precision].index(kind), place, stem, len(str(path))
