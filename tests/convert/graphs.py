"""Converts a checkpoint and runs the graph directly, with no decoder in between."""

import numpy as np

from tokenglass.convert.architecture import describe
from tokenglass.convert.graph import write_graph
from tokenglass.files import read_json_object
from tokenglass.progress import unreported


def convert(folder, precision, report=unreported):
    graph = folder / f"{precision}.onnx"
    write_graph(folder, describe(read_json_object(folder / "config.json")), precision, graph, report)
    return graph


def run(session, ids, *, logit_rows=(), inspect_rows=()):
    """One pass from an empty cache: every output, by name."""
    inputs = {
        value.name: np.zeros((1, value.shape[1], len(ids), value.shape[3]), np.float32)
        for value in session.get_inputs()
        if value.name.startswith("past.")
    }
    inputs |= {
        "input_ids": np.array([ids], np.int64),
        "last_position": np.array([len(ids) - 1], np.int32),
        "total_length": np.array(len(ids), np.int32),
        "logit_rows": np.array(logit_rows, np.int64),
        "inspect_rows": np.array(inspect_rows, np.int64),
    }
    return dict(zip((value.name for value in session.get_outputs()), session.run(None, inputs), strict=True))
