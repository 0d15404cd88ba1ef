"""Checks someone else's ONNX decoder and works out its dialect, without running it."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import onnx
from onnx import NodeProto, TensorProto, ValueInfoProto

from tokenglass.convert.architecture import MAX_POSITIONS
from tokenglass.errors import DamagedModelError, InputError
from tokenglass.library.confinement import check_links, relative
from tokenglass.library.onnx.config import ForeignConfig, locate
from tokenglass.library.onnx.description import CacheTensor, ForeignModel, Input, Role
from tokenglass.library.onnx.file import read_onnx, walk
from tokenglass.library.onnx.layout import GENAI_CONFIG
from tokenglass.library.refusals import encoder_error, refuse_by_content

# This is the context of a model that states none. It also caps a graph with no cache, whose every pass gives the
# logits of the whole text.
_SHORT_CONTEXT = 2048
_ROLES: dict[str, Role] = {
    "input_ids": "ids",
    "attention_mask": "mask",
    "position_ids": "positions",
    "cache_position": "cache_positions",
    "use_cache_branch": "branch",
    "num_logits_to_keep": "keep",
    "logits_to_keep": "keep",
}
_DOMAINS = {"", "ai.onnx", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc"}
_FLOATS: dict[int, str] = {TensorProto.FLOAT: "fp32", TensorProto.FLOAT16: "fp16"}
_INTEGERS: dict[int, str] = {
    TensorProto.INT8: "int8",
    TensorProto.UINT8: "int8",
    TensorProto.INT4: "int4",
    TensorProto.UINT4: "int4",
}


def read_foreign(root: Path, chosen: str, *, whole: bool = True) -> ForeignModel:
    """Unless the export is `whole`, its external weights need not be there yet."""
    text, name = locate(root, chosen)
    folder, path = root / text, root / name
    config = ForeignConfig(folder, root / PurePosixPath(chosen).parent)
    check_links(root, [name])
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}. Copy or download the whole export again.")
    model = read_onnx(path).model
    parts = list(walk(model))
    nodes = [part for part in parts if isinstance(part, NodeProto)]
    tensors = [part for part in parts if isinstance(part, TensorProto)]
    _refuse_foreign_code(path.name, model, nodes)
    sizes = _external_sizes(path.name, tensors)
    check_links(root, [str(PurePosixPath(name).parent / file) for file in sizes])

    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = {value.name: value for value in model.graph.input if value.name not in constants}
    outputs = {value.name: value for value in model.graph.output}
    logits = outputs.get(config.name("logits"))
    if logits is None or "token_type_ids" in inputs:
        raise encoder_error(f"{path.name} gives no next-token logits: it is an encoder or another kind of model")
    cache = tuple(_cache(config, inputs, outputs))
    roles = _roles(path.name, config, {n: v for n, v in inputs.items() if n not in {tensor.past for tensor in cache}})
    if logits.type.tensor_type.elem_type not in _FLOATS or any(tensor.dtype[:5] != "float" for tensor in cache):
        raise InputError(f"{path.name} computes in a type other than fp32 and fp16, such as bf16. Use another export.")
    length = _dimensions(inputs[roles["ids"].name])[-1]
    if length and (length > 1 or not cache):
        raise InputError(f"{path.name} takes only texts of exactly {length:,} tokens. Export it with dynamic axes.")
    if whole:
        _check_weights(path, sizes)
    return ForeignModel(
        folder=folder,
        graph=path,
        weights=tuple(path.parent / file for file in sorted(sizes)),
        precision=_precision(nodes, tensors),
        context=min(config.context or _SHORT_CONTEXT, MAX_POSITIONS if cache else _SHORT_CONTEXT),
        vocabulary=_dimensions(logits)[-1],
        inputs=roles,
        logits=logits.name,
        cache=cache,
        in_place=_writes_in_place(model.graph, nodes, cache),
        one_token=length == 1,
        rotary_switch=config.rotary_switch,
        end_tokens=config.end_tokens,
    )


def _refuse_foreign_code(file: str, model: onnx.ModelProto, nodes: list[NodeProto]) -> None:
    domains = _DOMAINS | {function.domain for function in model.functions}
    for node in nodes:
        if node.op_type == "EPContext":
            raise InputError(f"{file} holds code compiled for one chip, which Tokenglass never runs. Use a CPU export.")
        if node.domain not in domains:
            raise InputError(
                f"{file} needs the custom operator {node.domain}.{node.op_type}, and Tokenglass never runs code from "
                "a model's folder. Use an export with standard operators."
            )


def _external_sizes(file: str, tensors: list[TensorProto]) -> dict[str, int]:
    """The files that hold weights, each with the least size that it must have."""
    sizes: dict[str, int] = {}
    for tensor in tensors:
        if tensor.data_location == TensorProto.EXTERNAL:
            place = {entry.key: entry.value for entry in tensor.external_data}
            name = relative(place.get("location"), file)
            try:
                end = int(place.get("offset", 0)) + int(place.get("length", 0))
            except ValueError as error:
                raise DamagedModelError(f"{file} is damaged: {tensor.name} has no place. Export it again.") from error
            sizes[name] = max(sizes.get(name, 0), end)
    return sizes


def _check_weights(graph: Path, sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        path = graph.parent / name
        if not path.is_file():
            raise InputError(f"{graph.name} keeps its weights in {name}, which is missing. Put it in {graph.parent}.")
        refuse_by_content(path, raw=True)
        if (found := path.stat().st_size) < size:
            raise DamagedModelError(f"{path} is cut short: it has {found:,} of {size:,} bytes. Download it again.")


def _cache(
    config: ForeignConfig, inputs: dict[str, ValueInfoProto], outputs: dict[str, ValueInfoProto]
) -> Iterator[CacheTensor]:
    for layer, kind in itertools.product(range(len(inputs) // 2), ("key", "value")):
        past, present = (config.name(f"{time}_{kind}_names").replace("%d", str(layer)) for time in ("past", "present"))
        if past not in inputs or present not in outputs or len(shape := _dimensions(inputs[past])) != 4:
            return  # Whatever is left over is refused by name.
        heads, head_size = shape[1] or config.kv_heads, shape[3] or config.head_size
        if not heads or not head_size:
            raise InputError(f"The graph leaves the shape of {past} open. Put {GENAI_CONFIG} or config.json beside it.")
        yield CacheTensor(past, present, heads, head_size, _dtype(inputs[past]))


def _roles(file: str, config: ForeignConfig, inputs: dict[str, ValueInfoProto]) -> dict[Role, Input]:
    known = {config.name(usual): role for usual, role in _ROLES.items()}
    if any("encoder" in name for name in inputs):
        raise encoder_error(f"{file} is half of an encoder-decoder model")
    if unknown := [name for name in inputs if name not in known]:
        raise InputError(
            f"{file} needs the input {unknown[0]}, which Tokenglass cannot supply. "
            "Use a text-only decoder that takes token IDs and keeps keys and values."
        )
    roles = {known[name]: Input(name, _dtype(v), len(v.type.tensor_type.shape.dim)) for name, v in inputs.items()}
    if "ids" not in roles:
        raise InputError(f"{file} has no input named input_ids. Use a decoder that takes token IDs.")
    return roles


def _writes_in_place(graph: onnx.GraphProto, nodes: list[NodeProto], cache: tuple[CacheTensor, ...]) -> bool:
    """GroupQueryAttention can. A node that asked for the past's length would get the buffer's, so none may."""
    readers = Counter(name for node in nodes for name in node.input)
    attention = (node for node in graph.node if node.op_type == "GroupQueryAttention")
    pairs = {pair for node in attention for pair in zip(node.input[3:5], node.output[1:3], strict=False)}
    return bool(cache) and all(
        (tensor.past, tensor.present) in pairs and (readers[tensor.past], readers[tensor.present]) == (1, 0)
        for tensor in cache
    )


def _precision(nodes: list[NodeProto], tensors: list[TensorProto]) -> str:
    """That of most of the matrices."""
    packed = Counter(
        next((attribute.i for attribute in node.attribute if attribute.name == "bits"), 4)
        for node in nodes
        if node.op_type in ("MatMulNBits", "MatMulBnb4")
    )
    if packed:
        return "int8" if packed.most_common()[0][0] == 8 else "int4"
    matrices = [tensor for tensor in tensors if len(tensor.dims) == 2]
    if whole := Counter(_INTEGERS[tensor.data_type] for tensor in matrices if tensor.data_type in _INTEGERS):
        return whole.most_common()[0][0]
    largest = max(matrices, key=lambda tensor: math.prod(tensor.dims), default=TensorProto())
    return _FLOATS.get(largest.data_type, "fp32")


def _dimensions(value: ValueInfoProto) -> list[int | None]:
    """None is a dimension that the graph leaves open."""
    return [max(dimension.dim_value, 0) or None for dimension in value.type.tensor_type.shape.dim] or [None]


def _dtype(value: ValueInfoProto) -> str:
    try:
        return onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name
    except KeyError:
        raise InputError(f"The graph's input {value.name} is not a tensor. Use another export.") from None
