"""A quick look at a model on this computer: whether it is a language model, how large, and whether it will open."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokenglass.convert.architecture import Architecture
from tokenglass.convert.families import FAMILIES
from tokenglass.errors import TokenglassError, explain
from tokenglass.files import read_json_object
from tokenglass.library import examination
from tokenglass.library.confinement import check_links
from tokenglass.library.gguf.header import skim
from tokenglass.library.onnx import layout
from tokenglass.library.refusals import refuse_by_name
from tokenglass.library.source import Source

# llama.cpp's architectures that have layers as a decoder does, and continue no text.
_NOT_DECODERS = ("bert", "clip", "embed", "t5", "wavtokenizer", "whisper")


@dataclass(frozen=True)
class Appraisal:
    """What a model's headers say. With a `problem` it cannot be opened. A figure that is not known is 0.

    For a GGUF file, `rounding` is a sentence on how its weights are stored.
    """

    problem: str = ""
    parameters: int = 0
    context: int = 0
    vocabulary: int = 0
    rounding: str = ""


def is_language_model(path: Path) -> bool:
    """Whether this GGUF file or folder is meant to continue a text. It raises if that cannot be read."""
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises if access is denied
        check_links(path, ["config.json"])
        return _config_is_decoder(read_json_object(path / "config.json")) and not (path / "modules.json").exists()
    return _gguf_is_decoder(skim(path))


def appraise(source: Source) -> Appraisal:
    """For a source on this computer. Its tokenizer is not built, so converting it may still find a fault."""
    try:
        if source.gguf:
            return _appraise_gguf(source)
        return Appraisal() if source.foreign or not source.folder else _appraise_checkpoint(source.folder)
    except (TokenglassError, OSError) as error:
        return Appraisal(explain(error))


@lru_cache(maxsize=512)
def _appraise_gguf(source: Source) -> Appraisal:
    """A header can take half a second to read. A file's source changes when the file does."""
    assert source.gguf
    try:
        model = examination.open_gguf(source.gguf)
    except TokenglassError as error:
        if isinstance(error.__cause__, OSError):  # Access may be granted later.
            raise
        return Appraisal(str(error))
    return _sized(model.architecture, model.rounding)


def _appraise_checkpoint(folder: Path) -> Appraisal:
    # Imported here, because safetensors takes time and memory that chatting does not need.
    from tokenglass.convert.checkpoint import INDEX_FILE, Checkpoint, weight_files

    architecture = examination.read_architecture(folder)
    if not layout.has_safetensors(names := [path.name for path in folder.iterdir()]):
        refuse_by_name(names, str(folder))
    examination.check_text_files(folder)
    check_links(folder, [INDEX_FILE])
    check_links(folder, weight_files(folder))
    Checkpoint(folder)
    return _sized(architecture)


def _sized(architecture: Architecture, rounding: str = "") -> Appraisal:
    return Appraisal("", architecture.parameters, architecture.positions, architecture.vocabulary, rounding)


def _config_is_decoder(config: dict[str, Any]) -> bool:
    classes = config.get("architectures")
    if not (isinstance(classes, list) and classes):
        return str(config.get("model_type")) in FAMILIES
    # A language model that also sees pictures is "conditional", and keeps its own settings in text_config.
    endings = ("ForCausalLM", "LMHeadModel", *["ForConditionalGeneration"] * ("text_config" in config))
    return not config.get("is_encoder_decoder") and any(str(name).endswith(endings) for name in classes)


def _gguf_is_decoder(metadata: dict[str, Any]) -> bool:
    name = str(metadata.get("general.architecture"))
    embeds = str(metadata.get(f"{name}.pooling_type", 0)) != "0" or metadata.get(f"{name}.attention.causal") is False
    if embeds or str(metadata.get("general.type", "model")) != "model" or any(word in name for word in _NOT_DECODERS):
        return False
    return f"{name}.block_count" in metadata or name in FAMILIES  # Image generators have no such count.
