import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file

from tests.convert.graphs import convert, run
from tests.convert.plain_llama import forward
from tests.tiny_model import write_tiny_llama
from tokenglass.convert.calibration import CalibratingWriter, calibration_ids
from tokenglass.convert.feedback import ErrorFeedback
from tokenglass.convert.mixing import balance, group_mixer, mix, mixer
from tokenglass.convert.quantise import int4_blocks, int8_blocks, int8_rows
from tokenglass.engine.gpu.rewrites import use_block_products
from tokenglass.engine.runtime import open_session

IDS = [3, 299, 0, 17, 17, 128]
ODD = {"hidden_size": 45, "intermediate_size": 71, "tied": False}
shapes = pytest.mark.parametrize("shape", [(1, 1), (3, 45), (5, 100), (2500, 64)])
sizes = pytest.mark.parametrize("size", [0, 1e-20, 1, 1e20])


def normal(shape, size=1):
    return (np.random.default_rng(0).standard_normal(shape) * size).astype(np.float32)


def in_blocks(matrix):
    return np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % 32))).reshape(len(matrix), -1, 32).astype(np.float64)


def in_4_bits(matrix, inputs):
    codes, scales = int4_blocks(matrix, np.copy, ErrorFeedback(inputs, 32))
    return (np.stack([codes % 16, codes // 16], axis=3).reshape(*scales.shape, 32) - 8.0) * scales[..., None]


def error_of(session, folder):
    logits, expected = run(session, IDS, logit_rows=range(len(IDS)))["logits"][0], forward(folder, IDS)[0]
    return np.linalg.norm(logits - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("columns", [1, 45, 100, 40, 48, 576, 2048])
def test_mixing_twice_gives_the_channels_back_and_keeps_their_products(columns):
    rows, within = normal((3, columns)), mixer(columns)
    for across in (None, group_mixer(columns // len(within))):
        mixed = mix(rows, within, across)
        np.testing.assert_allclose(mix(mixed, within, across), rows, atol=1e-5)
        np.testing.assert_allclose(mixed @ mixed.T, rows @ rows.T, atol=1e-2)


@shapes
@sizes
def test_every_8_bit_weight_is_within_half_a_step(shape, size):
    matrix = normal(shape, size)
    codes, scales = int8_blocks(matrix, np.copy)
    error = np.abs((codes - 128.0) * scales[..., None] - in_blocks(matrix))
    assert (error <= 0.501 * np.abs(in_blocks(matrix)).max(axis=2, keepdims=True) / 127).all()

    codes, scales = int8_rows(matrix, np.copy)
    assert (np.abs(codes * scales - matrix.T) <= 0.501 * scales).all()
    assert (scales <= 2.001 * np.abs(matrix).max(axis=1) / 127).all()


def test_no_pair_of_8_bit_products_can_overflow_16_bits():
    codes = int8_rows(np.concatenate([normal((2500, 64)), np.ones((1, 64)), -np.ones((1, 64))]), np.copy)[0]
    assert 255 * np.abs(codes[::2].astype(int) + codes[1::2]).max() < 2**15


@shapes
@sizes
def test_with_no_sample_to_guide_it_no_4_bit_block_is_worse_than_plain_rounding(shape, size):
    blocks = in_blocks(normal(shape, size))
    steps = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=2)[..., None], axis=2) / -8 + 1e-300
    plain = np.rint(blocks / steps).clip(-8, 7) * steps
    ours = in_4_bits(normal(shape, size), np.zeros((5, shape[1]), np.float32))
    errors = [np.linalg.norm(rounded - blocks, axis=2) for rounded in (ours, plain)]
    assert (errors[0] <= errors[1] + 1e-5 * size).all()


def test_error_feedback_halves_the_error_on_new_inputs_that_are_like_the_sample():
    rng = np.random.default_rng(1)
    inputs = rng.standard_normal((600, 8)) @ rng.standard_normal((8, 500)) + 0.3 * rng.standard_normal((600, 500))
    (sample, new), matrix = np.split(inputs.astype(np.float32), 2), normal((40, 500))
    guided, plain = (in_4_bits(matrix, given).reshape(40, -1)[:, :500] - matrix for given in (sample, 0 * sample))
    assert np.linalg.norm(guided @ new.T) < 0.5 * np.linalg.norm(plain @ new.T)


@pytest.mark.parametrize("value", [0, 1e30, np.inf, np.nan])
def test_error_feedback_is_usable_whatever_the_sample_holds(value):
    inputs, matrix = normal((5, 70)), normal((4, 70))
    inputs[:, 2:] = value
    assert np.abs(in_4_bits(matrix, inputs) - in_blocks(matrix)).max() < 0.4


@pytest.mark.parametrize("value", [0, 1e30, np.inf, np.nan])
def test_the_balance_is_usable_whatever_the_sample_holds(value):
    for weights in (normal((4, 8)), np.zeros((4, 8), np.float32)):
        inputs = normal((5, 8))
        inputs[:, 2:] = value
        assert (np.abs(np.log10(np.abs(balance(weights, inputs)))) < 2).all()


def test_the_sample_follows_the_model_through_its_layers(tmp_path, checkpoint, monkeypatch):
    folder, seen = write_tiny_llama(tmp_path, checkpoint, vocab_size=300), []
    monkeypatch.setattr(
        CalibratingWriter, "serialise", lambda graph: seen.append(graph.activations("final_state")) or b""
    )
    convert(folder, "int8")
    np.testing.assert_allclose(seen[0][0], forward(folder, calibration_ids(folder, 300, 256))[1][-1], atol=1e-3)


@pytest.mark.parametrize("options", [{}, ODD])
def test_a_4_bit_graph_is_close_to_a_plain_llama(tmp_path, checkpoint, options):
    folder = write_tiny_llama(tmp_path, checkpoint, vocab_size=300, **options)
    assert error_of(open_session(convert(folder, "int4"), threads=1), folder) < 0.3


def test_a_huge_input_channel_does_not_magnify_4_bit_errors(tmp_path, checkpoint):
    """The model is the same, but unbalanced, that channel would multiply its weights' rounding errors by 30."""
    folder = write_tiny_llama(tmp_path, checkpoint, dtype="fp32", vocab_size=300)
    tensors = load_file(folder / "model.safetensors")
    tensors["model.layers.0.post_attention_layernorm.weight"][7] *= 30
    for name in ("gate", "up"):
        tensors[f"model.layers.0.mlp.{name}_proj.weight"][:, 7] /= 30
    save_file(tensors, folder / "model.safetensors")
    assert error_of(open_session(convert(folder, "int4"), threads=1), folder) < 0.3


@pytest.mark.parametrize("options", [{}, ODD])
def test_the_8_bit_graph_for_gpus_is_close_to_a_plain_llama(tmp_path, checkpoint, options):
    folder = write_tiny_llama(tmp_path, checkpoint, vocab_size=300, **options)
    graph = convert(folder, "int8")
    model = onnx.load(graph, load_external_data=False)
    use_block_products(model.graph, folder, folder / "blocks.data")
    assert not {"MatMulIntegerToFloat", "QuantizeLinear", "ReduceL2"} & {node.op_type for node in model.graph.node}
    assert error_of(open_session(graph, threads=1, rewritten=model.SerializeToString()), folder) < 0.06
