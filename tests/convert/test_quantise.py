import numpy as np
import pytest

from tests.convert.graphs import convert, run
from tests.convert.plain_llama import forward
from tests.tiny_model import write_tiny_llama
from tokenglass.convert.quantise import mixer, quantise_int8
from tokenglass.engine.runtime import open_session


@pytest.mark.parametrize("columns", [1, 45, 100, 40, 48, 576])
def test_mixing_twice_gives_the_channels_back(columns):
    mix = mixer(columns)
    assert columns % len(mix) == 0
    np.testing.assert_allclose(mix @ mix, np.eye(len(mix)), atol=1e-6)
    np.testing.assert_array_equal(mix, mix.T)


@pytest.mark.parametrize("shape", [(1, 1), (3, 45), (5, 100), (2500, 64)])
@pytest.mark.parametrize("size", [0, 1e-20, 1, 1e20])
def test_every_mixed_weight_is_within_half_a_step(shape, size):
    matrix = (np.random.default_rng(0).standard_normal(shape) * size).astype(np.float32)
    mix = mixer(shape[1])
    mixed = np.pad(matrix @ np.kron(np.eye(shape[1] // len(mix)), mix), ((0, 0), (0, -shape[1] % 32)))
    blocks = mixed.reshape(shape[0], -1, 32)
    codes, scales = quantise_int8(matrix)
    error = np.abs((codes - 128.0) * scales[..., None] - blocks)
    assert (error <= 0.501 * np.abs(blocks).max(axis=2, keepdims=True) / 127).all()


@pytest.mark.parametrize("sizes", [{}, {"hidden_size": 45, "intermediate_size": 71, "tied": False}])
def test_a_4_bit_graph_is_close_to_a_plain_llama(tmp_path, checkpoint, sizes):
    folder, ids = write_tiny_llama(tmp_path, checkpoint, vocab_size=300, **sizes), [3, 299, 0, 17, 17, 128]
    logits = run(open_session(convert(folder, "int4"), threads=1), ids, logit_rows=range(len(ids)))["logits"][0]
    expected = forward(folder, ids)[0]
    assert np.linalg.norm(logits - expected) < 0.3 * np.linalg.norm(expected)
