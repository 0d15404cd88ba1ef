"""A GGUF file's tensors, under the names and in the order of rows that a checkpoint has them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize
from numpy.typing import NDArray

from tokenglass.convert.architecture import Architecture
from tokenglass.errors import InputError
from tokenglass.library.gguf.header import StoredTensor, damaged, shown, unknown_type

EMBEDDING, HEAD = "token_embd.weight", "output.weight"
ROTARY_FACTORS = "rope_freqs.weight"
SHORT_FACTORS, LONG_FACTORS = "rope_factors_short.weight", "rope_factors_long.weight"

PLAIN_TYPES: dict[str, Any] = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
QUANTISED_TYPES = (
    *("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"),
    *("Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"),
    *("IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S", "IQ4_NL", "IQ4_XS"),
    *("TQ1_0", "TQ2_0", "MXFP4"),
)
_STRIP_VALUES = 2**18


def read_tensor(name: str, tensor: StoredTensor) -> NDArray[Any]:
    """Plain numbers keep their type. Quantised ones become fp32, a strip at a time, so only the result is large."""
    _check_type(name, tensor)
    values = np.empty(math.prod(tensor.shape), PLAIN_TYPES.get(tensor.type, np.float32))
    kind = GGMLQuantizationType[tensor.type]
    block, block_bytes = GGML_QUANT_SIZES[kind]
    with tensor.path.open("rb") as file, np.errstate(all="ignore"):  # The converter refuses what is not a number.
        file.seek(tensor.start)
        for start in range(0, len(values), _STRIP_VALUES):
            strip = values[start : start + _STRIP_VALUES]
            size = len(strip) // block * block_bytes
            if len(data := np.frombuffer(file.read(size), np.uint8)) < size:
                raise damaged(tensor.path, "it became shorter while it was read")
            strip[:] = data.view(values.dtype) if tensor.type in PLAIN_TYPES else dequantize(data, kind)
    return values.reshape(tensor.shape)


def _check_type(name: str, tensor: StoredTensor) -> None:
    if tensor.type not in PLAIN_TYPES and tensor.type not in QUANTISED_TYPES:
        raise unknown_type(tensor.path, name, tensor.type)


@dataclass(frozen=True)
class _Place:
    """Where the file has one of the checkpoint's tensors, and how llama.cpp's converter changed it."""

    name: str
    shape: tuple[int, ...]
    interleaved: bool = False
    transposed: bool = False
    offset: float = 0.0


class GgufWeights:
    """Reads as a `Checkpoint` does. Making one checks that the file has exactly the tensors of this `model`."""

    def __init__(self, path: Path, tensors: dict[str, StoredTensor], model: Architecture, *, interleaved: bool) -> None:
        self._tensors, self._head_size = tensors, model.head_size
        self._places = dict(_places(model, interleaved))
        known = {place.name for place in self._places.values()} | {ROTARY_FACTORS, SHORT_FACTORS, LONG_FACTORS}
        for name, tensor in tensors.items():
            if name not in known:
                raise InputError(f"{path} has the tensor {shown(name)}, a part that Tokenglass does not implement.")
            _check_type(name, tensor)
        for place in self._places.values():
            if place.name in tensors:
                if (shape := tensors[place.name].shape) != place.shape:
                    implied = f"its metadata implies {list(place.shape)}"
                    raise damaged(path, f"tensor {place.name} has the shape {list(shape)}, and {implied}")
            elif model.family.centred_norm or not place.name.endswith(".bias"):
                raise damaged(path, f"it has no tensor {place.name}")

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def read(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        place = self._places[name]
        if place.name not in self._tensors:  # A file may have only some of the biases that one option switches on.
            return np.zeros(shape, np.float32)
        values = read_tensor(place.name, self._tensors[place.name])
        if place.interleaved:
            values = values.reshape(-1, self._head_size // 2, 2, *shape[1:]).swapaxes(1, 2).reshape(shape)
        if place.offset:
            values = values.astype(np.float32) - np.float32(place.offset)
        return values.T if place.transposed else values


def _places(model: Architecture, interleaved: bool) -> Iterator[tuple[str, _Place]]:
    """Each tensor that the graph builder asks for, by its name in a checkpoint."""
    family, names, hidden = model.family, model.family.names, model.hidden
    prefix = names.prefixes[0]

    def norm(ours: str, theirs: str, size: int = hidden) -> Iterator[tuple[str, _Place]]:
        yield f"{prefix}{ours}.weight", _Place(f"{theirs}.weight", (size,), offset=family.gain_offset)
        if family.centred_norm:
            yield f"{prefix}{ours}.bias", _Place(f"{theirs}.bias", (size,))

    yield f"{prefix}{names.embedding}.weight", _Place(EMBEDDING, (model.vocabulary, hidden))
    if names.positions:
        yield f"{prefix}{names.positions}.weight", _Place("position_embd.weight", (model.trained_positions, hidden))
    if not model.tied:
        yield "lm_head.weight", _Place(HEAD, (model.vocabulary, hidden))
    yield from norm(names.final_norm, "output_norm")
    for layer in range(model.layers):
        for ours, theirs, size in _norms(model):
            yield from norm(ours.format(layer), f"blk.{layer}.{theirs}", size)
        for ours, theirs, shape, biased in _matrices(model):
            own, stored = prefix + ours.format(layer), f"blk.{layer}.{theirs}"
            turned = interleaved and theirs in ("attn_q", "attn_k")
            yield f"{own}.weight", _Place(f"{stored}.weight", shape, turned, family.transposed)
            if biased:
                yield f"{own}.bias", _Place(f"{stored}.bias", shape[:1], turned)


def _norms(model: Architecture) -> Iterator[tuple[str, str, int]]:
    """A layer's norms: the checkpoint's name, llama.cpp's, and the size."""
    names = model.family.names
    whole = {"attn_norm": names.attention_norm, "post_attention_norm": names.attention_out_norm}
    whole |= {"ffn_norm": names.feed_forward_norm, "post_ffw_norm": names.down_norm}
    yield from ((ours, theirs, model.hidden) for theirs, ours in whole.items() if ours)
    for ours, theirs in zip(names.head_norms or (), ("attn_q_norm", "attn_k_norm"), strict=False):
        yield ours, theirs, model.head_size


def _matrices(model: Architecture) -> Iterator[tuple[str, str, tuple[int, int], bool]]:
    """A layer's matrices: the checkpoint's name, llama.cpp's, `[outputs, inputs]`, and whether there is a bias."""
    names, hidden, intermediate = model.family.names, model.hidden, model.intermediate
    queries, keys = model.heads * model.head_size, model.kv_heads * model.head_size
    qkv = {"attn_qkv": model.qkv_width} if len(names.qkv) == 1 else {"attn_q": queries, "attn_k": keys, "attn_v": keys}
    for ours, (theirs, outputs) in zip(names.qkv, qkv.items(), strict=True):
        yield ours, theirs, (outputs, hidden), model.qkv_bias
    yield names.attention_out, "attn_output", (hidden, queries), model.out_bias
    widened = intermediate * (1 + model.family.gated) // len(names.widen)
    for ours, theirs in zip(names.widen, ("ffn_gate", "ffn_up")[-len(names.widen) :], strict=True):
        yield ours, theirs, (widened, hidden), model.feed_forward_bias
    yield names.down, "ffn_down", (hidden, intermediate), model.feed_forward_bias
