import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.convert.graphs import convert, run
from tests.convert.plain_llama import forward
from tests.tiny_model import write_tiny_llama
from tokenglass.engine.runtime import open_session
from tokenglass.errors import Cancelled

IDS = [3, 299, 0, 17, 17, 128, 64, 5, 250]
ROWS = list(range(len(IDS)))
MODELS = {
    "bf16": {},
    "fp16": {"dtype": "fp16"},
    "fp32": {"dtype": "fp32"},
    "sharded": {"shards": 3},
    "untied": {"tied": False},
    "one layer": {"num_hidden_layers": 1},
    "grouped heads": {"hidden_size": 96, "num_attention_heads": 6, "num_key_value_heads": 2},
    "wide heads": {"head_dim": 64, "num_key_value_heads": 2},
    "no multiple of 32": {"hidden_size": 40, "intermediate_size": 100, "num_attention_heads": 3},
    "odd sizes, untied": {"hidden_size": 45, "intermediate_size": 71, "vocab_size": 1031, "tied": False},
    "other constants": {"rope_theta": 50.0, "rms_norm_eps": 0.01},
}


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("int8", 0.06)])
@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
def test_the_graph_computes_what_a_plain_llama_does(tmp_path, checkpoint, options, precision, tolerance):
    folder = write_tiny_llama(tmp_path / "Zoë 李", checkpoint, **{"vocab_size": 300} | options)
    logits, states = forward(folder, IDS)
    session = open_session(convert(folder, precision))

    assert relative_error(run(session, IDS, logit_rows=ROWS)["logits"][0], logits) < tolerance
    inspected = run(session, IDS, logit_rows=[0, -2, -1], inspect_rows=[2, 8])
    for actual, expected in zip(inspected["states"], states[:, [2, 8]], strict=True):
        assert relative_error(actual, expected) < tolerance
    assert relative_error(inspected["logits"][0], logits[[0, 2, 8]]) < tolerance


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_pass_that_wants_no_rows_returns_none(tmp_path, checkpoint, precision):
    outputs = run(open_session(convert(write_tiny_llama(tmp_path, checkpoint, vocab_size=300), precision)), IDS)
    assert [outputs[name].size for name in ("logits", "states", "qkv")] == [0, 0, 0]


@pytest.mark.parametrize(("precision", "bytes_per_weight"), [("fp32", 4), ("int8", 1 + 4 / 32)])
@pytest.mark.parametrize(("tied", "copies"), [(True, 1), (False, 2)])
def test_tied_embeddings_are_stored_once(tmp_path, checkpoint, precision, bytes_per_weight, tied, copies):
    graph = convert(write_tiny_llama(tmp_path, checkpoint, tied=tied), precision)
    stored = sum(file.stat().st_size for file in tmp_path.glob(f"{graph.name}*"))
    assert stored / (49152 * 32 * bytes_per_weight) == pytest.approx(copies, abs=0.15)


def test_one_huge_channel_does_not_drown_its_block_in_8_bit(tmp_path, checkpoint):
    """Rounded as it is, a channel 100 times the others leaves them steps of about half their own size."""
    folder = write_tiny_llama(tmp_path, checkpoint, dtype="fp32", tied=False, vocab_size=300)
    tensors = load_file(folder / "model.safetensors")
    tensors["model.norm.weight"][7] *= 100
    tensors["lm_head.weight"][:, 7] /= 100
    save_file(tensors, folder / "model.safetensors")
    logits = run(open_session(convert(folder, "int8")), IDS, logit_rows=ROWS)["logits"][0]
    assert relative_error(logits, forward(folder, IDS)[0]) < 0.12


@pytest.mark.parametrize(("tied", "tensors"), [(True, 20), (False, 21)])
def test_progress_counts_every_tensor(tmp_path, checkpoint, tied, tensors):
    reports = []
    convert(write_tiny_llama(tmp_path, checkpoint, tied=tied, vocab_size=300), "int8", reports.append)
    assert [(report.done, report.total) for report in reports] == [(n + 1, tensors) for n in range(tensors)]


def test_a_cancelled_conversion_writes_no_graph(tmp_path, checkpoint):
    def cancel(progress):
        if progress.done == 5:
            raise Cancelled

    with pytest.raises(Cancelled):
        convert(write_tiny_llama(tmp_path, checkpoint, vocab_size=300), "int8", cancel)
    assert not (tmp_path / "int8.onnx").exists()
