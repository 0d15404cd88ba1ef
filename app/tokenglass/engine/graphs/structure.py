"""Finds the layers of a converted graph by how its nodes are connected, and reads its stored tensors."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from tokenglass.errors import InputError

_ATTENTION = ("GroupQueryAttention", "Attention")  # ONNX Runtime's operator, and our native one.


@dataclass(frozen=True)
class LayerNodes:
    """A layer's attention, and the two nodes that add their second input, an update, to the residual stream."""

    attention: NodeProto
    after_attention: NodeProto
    after_feed_forward: NodeProto


class Structure:
    """The `layers` and the `final_norm` of a graph. `makers` has the node that makes each value."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.makers = {output: node for node in graph.node for output in node.output if output}
        try:
            # The output "states" gathers the residual stream at its start, and after each update.
            _, *adders = (self.makers[self.makers[rows].input[0]] for rows in self.makers["states"].input)
            attentions = (node for node in graph.node if node.op_type in _ATTENTION)
            self.layers = [LayerNodes(*nodes) for nodes in zip(attentions, adders[::2], adders[1::2], strict=True)]
            head_rows = next(node.output[0] for node in graph.node if "logit_rows" in node.input)
            self.final_norm = next(node for node in graph.node if head_rows in node.input)
        except (LookupError, ValueError, StopIteration) as error:
            raise InputError(
                "This model's graph was edited after its conversion, so its parts cannot be found."
            ) from error


def read_tensor(tensor: TensorProto, folder: Path) -> NDArray[Any]:
    """From the graph itself, or from the weights file in `folder`."""
    if not tensor.external_data:
        return numpy_helper.to_array(tensor)
    place = {entry.key: entry.value for entry in tensor.external_data}
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    source = folder / Path(place["location"]).name
    return np.fromfile(source, dtype, math.prod(tensor.dims), offset=int(place["offset"])).reshape(tensor.dims)
