"""Runs one native operator through ONNX Runtime."""

import numpy as np
from onnx import helper, numpy_helper

from tokenglass.engine.kernels.library import DOMAIN, installed_library
from tokenglass.engine.runtime import open_with_operators, session_options


def run_node(op, inputs, attributes, *, threads=1, constants=(), library=None):
    """`inputs` has each input's array by name, in order, or None to leave it out. Nothing is copied."""
    arrays = {name: array for name, array in inputs.items() if array is not None}
    node = helper.make_node(op, [name if name in arrays else "" for name in inputs], ["result"], domain=DOMAIN)
    node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
    tensors = [numpy_helper.from_array(arrays.pop(name), name) for name in constants]
    declared = [_of_any_shape(name, array.dtype) for name, array in arrays.items()]
    graph = helper.make_graph([node], "one", declared, [_of_any_shape("result", np.dtype(np.float32))], tensors)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    session = open_with_operators(model, session_options(threads), (library or installed_library()).path)
    return session.run(None, arrays)[0]


def _of_any_shape(name, dtype):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
