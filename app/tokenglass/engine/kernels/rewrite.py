"""Rewrites a converted graph onto the native operators. The weights are not read."""

import contextlib
from collections.abc import Iterable
from dataclasses import asdict

import onnx
from onnx import NodeProto, TensorProto, helper

from tokenglass.engine.kernels.choice import KernelsUnavailableError
from tokenglass.engine.kernels.library import DOMAIN, TILE, Library
from tokenglass.engine.kernels.patterns import MismatchError, Patterns, Product, attributes, expect
from tokenglass.engine.kernels.plan import Packing, Plan

_LARGEST_HEAD = 1024
# ONNX Runtime's own operators that may remain: each gives a token the same bits, whatever else is in the pass.
_SPLIT_INDEPENDENT = {
    *("Add", "Sub", "Mul", "Cast", "Concat", "Gather", "Reshape", "Shape", "Slice", "Split", "Unsqueeze"),
    *("LayerNormalization", "SimplifiedLayerNormalization"),
    *("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"),
}


def rewrite(serialised: bytes, library: Library) -> Plan:
    """The new graph has the inputs `weights` and `cache` in place of each layer's past, and no present."""
    model = onnx.load_model_from_string(serialised)
    graph = model.graph

    # Every node that ends a pattern is replaced. Those inside a longer pattern are then left with no reader.
    replacer = _Replacer(graph)
    nodes = [replacer.replace(node) for node in graph.node]
    outputs = [output for output in graph.output if output.name not in replacer.presents]
    nodes = _needed(nodes, (output.name for output in outputs))
    if unknown := {node.op_type for node in nodes if node.domain != DOMAIN} - _SPLIT_INDEPENDENT:
        raise KernelsUnavailableError(f"The native operators do not cover this model's {', '.join(sorted(unknown))}.")
    if len(set(replacer.head_shapes)) != 1:
        raise KernelsUnavailableError("The native operators need layers that all have the same key and value heads.")

    # The matrices lie in the order of their use, so a pass reads memory from one end to the other.
    packings, size = [], 0
    for node in nodes:
        if product := replacer.products.get(node.output[0]):
            node.attribute.append(helper.make_attribute("offset", size))
            packings.append(Packing(product.matrix, size, product.parts))
            size += library.packed_bytes(product.matrix)

    kv_heads, head_size = replacer.head_shapes[0]
    cache_shape: list[int | str] = ["tiles", len(replacer.head_shapes), kv_heads, 2, TILE * head_size]
    inputs = [value for value in graph.input if value.name not in replacer.pasts]
    inputs.append(helper.make_tensor_value_info("weights", TensorProto.UINT8, [size]))
    inputs.append(helper.make_tensor_value_info("cache", TensorProto.FLOAT16, cache_shape))
    read = {name for node in nodes for name in node.input}
    tensors = [tensor for tensor in graph.initializer if tensor.name in read]
    rewritten = helper.make_model(
        helper.make_graph(nodes, graph.name, inputs, outputs, tensors),
        opset_imports=[*model.opset_import, helper.make_opsetid(DOMAIN, 1)],
        ir_version=model.ir_version,
    )
    return Plan(rewritten.SerializeToString(), tuple(packings), size)


class _Replacer:
    """Gives the native node that computes what a node does, and notes what the native nodes need."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._patterns = Patterns(graph)
        self._shapes = {
            value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in graph.input
        }
        self.products: dict[str, Product] = {}
        self.head_shapes: list[tuple[int, int]] = []  # Each layer's key and value heads, and their size.
        self.pasts: set[str] = set()
        self.presents: set[str] = set()

    def replace(self, node: NodeProto) -> NodeProto:
        """The node itself, if it ends no pattern."""
        with contextlib.suppress(MismatchError):
            expect(node.output)
            if node.op_type == "GroupQueryAttention":
                return self._attention(node)
            return self._mix(node.output[0]) if node.op_type == "Reshape" else self._product(node.output[0])
        return node

    def _product(self, value: str) -> NodeProto:
        product = self.products[value] = self._patterns.product(value)
        inputs = [product.mixing.vectors, "weights", product.factors, product.mixing.across, *product.biases]
        given = asdict(product.matrix) | {"group": product.mixing.group, "activation": product.activation}
        return _native("Product", inputs, value, **{name: int(number) for name, number in given.items()})

    def _mix(self, value: str) -> NodeProto:
        mixing = self._patterns.mixing(value)
        expect(not mixing.across)
        return _native("Mix", [mixing.vectors], value, inputs=mixing.width, group=mixing.group)

    def _attention(self, node: NodeProto) -> NodeProto:
        given = attributes(node)
        expect({"num_heads", "kv_num_heads"} <= set(given) and len(node.input) == (9 if given.get("do_rotary") else 7))
        expect(set(given) <= {"num_heads", "kv_num_heads", "do_rotary", "local_window_size", "scale"})
        qkv, keys, values, past_keys, past_values, last_position, _, *rotary = node.input
        expect(not keys and not values and len(self._shapes.get(past_keys, ())) == 4)
        _, kv_heads, _, head_size = self._shapes[past_keys]
        expect(0 < kv_heads == given["kv_num_heads"] and 0 < head_size <= _LARGEST_HEAD)
        self.pasts |= {past_keys, past_values}
        self.presents |= set(node.output[1:])
        self.head_shapes.append((kv_heads, head_size))
        return _native(
            "Attention",
            [qkv, "cache", last_position, *rotary],
            node.output[0],
            heads=given["num_heads"],
            kv_heads=given["kv_num_heads"],
            head_size=head_size,
            window=max(given.get("local_window_size", 0), 0),
            layer=len(self.head_shapes) - 1,
            scale=given.get("scale") or head_size**-0.5,
        )


def _native(op: str, names: list[str], output: str, **given: float) -> NodeProto:
    node = helper.make_node(op, names, [output], f"{op}:{output}", domain=DOMAIN)
    node.attribute.extend(helper.make_attribute(name, value) for name, value in given.items())
    return node


def _needed(nodes: list[NodeProto], outputs: Iterable[str]) -> list[NodeProto]:
    """Those that the outputs depend on, in order."""
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            kept.append(node)
            wanted.update(filter(None, node.input))
    return kept[::-1]
