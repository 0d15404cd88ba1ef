"""Recognises what is often mistaken for a model that Tokenglass can run, and says what to use instead."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

from tokenglass.errors import InputError

_INSTEAD = "Use a copy of the model stored as safetensors, GGUF or ONNX"
_GGUF = "is a GGUF file. Tokenglass opens one that is on this computer: give the file's own path as the model."
_GGML = "is in GGML, the format that llama.cpp had before GGUF. " + _INSTEAD + "."
_ADAPTER = (
    "belongs to a LoRA adapter: changes to another model, not a model by itself. Merge the adapter into the model that "
    "its adapter_config.json names, with PEFT's merge_and_unload() and save_pretrained(), and open the result."
)
_PICKLE = "is a pickle file, which can run code when it is opened, so Tokenglass never opens one. " + _INSTEAD + "."
_BY_PATTERN = {"adapter_config.json": _ADAPTER, "adapter_model.*": _ADAPTER, "pytorch_model*.bin": _PICKLE}
_BY_SUFFIX = {".gguf": _GGUF} | dict.fromkeys((".pt", ".pth", ".ckpt", ".pkl", ".pickle"), _PICKLE)
# torch.save writes a zip of pickles; before that it wrote a bare one, of protocol 2, that began with a long integer.
_BY_START = {b"GGUF": _GGUF, b"PK\x03\x04": _PICKLE, b"\x80\x02\x8a\x0a": _PICKLE}
_BY_START |= dict.fromkeys((b"lmgg", b"fmgg", b"tjgg"), _GGML)
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_ENCODERS = {"albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra", "modernbert", "mpnet"}
_ENCODERS |= {"roberta", "xlm-roberta"}
_ENCODER_HEADS = ("ForMaskedLM", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")


class AccessError(InputError):
    """The Hub will not show a repository. That is no fault of the files that came from it earlier."""


def refuse_by_name(names: Iterable[str], place: str = "") -> None:
    """Call this only when `names` hold nothing better."""
    for name in sorted(names):
        path = PurePath(name.lower())
        known = (cause for pattern, cause in _BY_PATTERN.items() if path.match(pattern))
        if cause := next(known, _BY_SUFFIX.get(path.suffix)):
            raise InputError(f"{name}{place and f' in {place}'} {cause}")


def refuse_by_content(path: Path, *, raw: bool = False) -> None:
    """A `raw` file may begin like any other format: it is bare numbers, or its own reader checks it."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise InputError(
            f"{path} is a Git LFS pointer, not the file itself. Run git lfs pull, or give the Hugging Face ID."
        )
    for magic, cause in _BY_START.items():
        if start.startswith(magic) and not raw:
            raise InputError(f"{path} {cause}")


def refuse_encoder(config: dict[str, Any]) -> None:
    family, classes = config.get("model_type"), config.get("architectures")
    heads = [str(name) for name in classes] if isinstance(classes, list) else []
    if config.get("is_encoder_decoder"):
        raise encoder_error(f"This is an encoder-decoder model ({family})")
    if str(family) in _ENCODERS or any(head.endswith(_ENCODER_HEADS) for head in heads):
        raise encoder_error(f"This is an encoder model ({family})")


def encoder_error(finding: str) -> InputError:
    return InputError(f"{finding}, which cannot continue a text. Use a decoder, listed on the Hub as text generation.")
