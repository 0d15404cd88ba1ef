"""Checks a model's files, quickly and before anything is converted or loaded."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from tokenglass.convert.architecture import Architecture, describe
from tokenglass.errors import InputError
from tokenglass.files import read_json_object
from tokenglass.library.confinement import check_links
from tokenglass.library.folder import TEXT_FILES
from tokenglass.library.gguf.files import parts
from tokenglass.library.onnx import layout
from tokenglass.library.onnx.description import ForeignModel
from tokenglass.library.precisions import bits_per_weight
from tokenglass.library.refusals import refuse_by_content, refuse_by_name, refuse_encoder
from tokenglass.library.source import Source
from tokenglass.text.template import ChatTemplate, read_template
from tokenglass.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tokenglass.library.gguf.model import GgufModel


def check_text_files(folder: Path) -> None:
    check_links(folder, TEXT_FILES)
    for name in TEXT_FILES:
        refuse_by_content(folder / name)
    if not (folder / "tokenizer.json").is_file():
        raise missing_tokenizer(str(folder))


def missing_tokenizer(place: str) -> InputError:
    return InputError(
        f"{place} has no tokenizer.json. Use a copy of the model that has one, or add the original model's to a folder."
    )


def read_text_files(folder: Path, vocabulary: int | None) -> tuple[Tokenizer, ChatTemplate | None]:
    check_text_files(folder)
    tokenizer, template = Tokenizer(folder), read_template(folder)
    if vocabulary is not None:
        check_vocabulary(tokenizer, template, vocabulary)
    return tokenizer, template


def check_vocabulary(tokenizer: Tokenizer, template: ChatTemplate | None, vocabulary: int) -> None:
    """Control tokens that no chat can contain may lie beyond it, as the image token of Gemma 3's text models does."""
    source, named = (template.source, template.special_tokens) if template else ("", {})
    used = {text for key, text in named.items() if key in source}
    spare = {token for text, token in tokenizer.controls.items() if text not in source and text not in used}
    if any(token not in spare for token in range(vocabulary, tokenizer.size)):
        raise InputError(
            f"The tokenizer has {tokenizer.size:,} IDs, but the model knows only {vocabulary:,}, so they do not belong "
            "together. Use the tokenizer.json that the model was trained with."
        )


def read_architecture(checkpoint: Path) -> Architecture:
    check_links(checkpoint, ["config.json"])
    refuse_by_content(checkpoint / "config.json")
    config = read_json_object(checkpoint / "config.json")
    refuse_encoder(config)
    return describe(config)


def examine_checkpoint(folder: Path) -> Architecture:
    # Imported here, because safetensors takes time and memory that chatting does not need.
    from tokenglass.convert.checkpoint import INDEX_FILE, Checkpoint, weight_files

    if not layout.has_safetensors(names := layout.list_files(folder)):
        refuse_by_name([name for name in names if "/" not in name], str(folder))
        raise InputError(
            f"{folder} has no model.safetensors and no ONNX graph. Name a model stored as safetensors, GGUF or ONNX."
        )
    architecture = read_architecture(folder)
    check_links(folder, [INDEX_FILE])
    refuse_by_content(folder / INDEX_FILE)
    check_links(folder, weights := weight_files(folder))
    for name in weights:
        refuse_by_content(folder / name)
    Checkpoint(folder)
    read_text_files(folder, architecture.vocabulary)
    return architecture


def open_gguf(first: Path) -> "GgufModel":
    # Imported here, because the gguf package takes time that a converted model does not need.
    from tokenglass.library.gguf.model import GgufModel

    for part in parts(first):
        refuse_by_content(part, raw=True)
    return GgufModel(first)


def examine_gguf(first: Path) -> "GgufModel":
    """As `open_gguf`, and its tokenizer and template are built and checked too."""
    model = open_gguf(first)
    with tempfile.TemporaryDirectory() as folder:
        model.write_text_files(Path(folder))
        read_text_files(Path(folder), model.architecture.vocabulary)
    return model


def converted_size(architecture: Architecture, precision: str) -> int:
    return int(architecture.parameters * bits_per_weight(precision) / 8)


def chosen_graph(source: Source, precision: str) -> str:
    """For a folder that is an export."""
    assert source.folder
    if chosen := source.graph or layout.choose(layout.list_files(source.folder), precision):
        return chosen
    raise InputError(f"{source.folder} no longer has an ONNX graph. Put it back, or choose another model.")


def open_foreign(root: Path, chosen: str, *, whole: bool = True) -> ForeignModel:
    # Imported here, because onnx takes time and memory that a converted model does not need.
    from tokenglass.library.onnx.reader import read_foreign

    return read_foreign(root, chosen, whole=whole)
