"""Adds the inputs of `Hooks` to a converted graph, stock or native.

The result runs in a session of its own, so plain chat never pays for these nodes, and its numbers cannot move.
"""

import onnx
from onnx import NodeProto, TensorProto, helper

from tokenglass.engine.graphs.structure import Structure
from tokenglass.engine.hooks import input_name


def with_hook_points(serialised: bytes) -> bytes:
    model = onnx.load_model_from_string(serialised)
    add_hook_points(model.graph)
    return bytes(model.SerializeToString())


def add_hook_points(graph: onnx.GraphProto) -> None:
    hooked: dict[str, list[tuple[str, str]]] = {}  # For each value: the operators to apply, and their new inputs.
    for layer, nodes in enumerate(Structure(graph).layers):
        hooked[nodes.attention.output[0]] = [("Mul", input_name("heads", layer))]
        hooked[nodes.after_attention.input[1]] = [("Mul", input_name("attention", layer))]
        hooked[nodes.after_feed_forward.input[1]] = [
            ("Mul", input_name("feed_forward", layer)),
            ("Add", input_name("shift", layer)),
        ]
    rebuilt: list[NodeProto] = []
    for node in graph.node:
        rebuilt.append(node)
        value = node.output[0]
        # The last new node takes over the value's name, so its readers need no change.
        for operator, name in hooked.get(value, ()):
            rebuilt[-1].output[0] = before = f"{name}.before"
            rebuilt.append(helper.make_node(operator, [before, name], [value], name))
            graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None]))
    copied = onnx.GraphProto(node=rebuilt)
    graph.ClearField("node")
    graph.node.extend(copied.node)
