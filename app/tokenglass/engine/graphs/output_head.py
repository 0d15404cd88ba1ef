"""A converted model's final norm and output head, for vectors that no pass of the model made."""

from pathlib import Path

import onnx

from tokenglass.engine.graphs.protocol import Floats
from tokenglass.engine.graphs.structure import Structure
from tokenglass.engine.runtime import open_session
from tokenglass.engine.weights_files import WeightsFiles


class OutputHead:
    """The end of the stored graph, in a session of its own on the CPU. Every family's arithmetic comes with it."""

    def __init__(self, graph_file: Path) -> None:
        self._files = WeightsFiles(graph_file)
        model = onnx.load(graph_file, load_external_data=False)
        self._input = Structure(model.graph).final_norm.input[0]
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(self._input, onnx.TensorProto.FLOAT, None))
        end = onnx.utils.Extractor(model).extract_model([self._input], ["logits"])
        self._session = open_session(graph_file, rewritten=end.SerializeToString())

    def logits(self, states: Floats) -> Floats:
        """From `[rows, hidden]` to `[rows, vocabulary]`."""
        with self._files.reading():
            logits: Floats = self._session.run(None, {self._input: states[None]})[0][0]
        return logits
