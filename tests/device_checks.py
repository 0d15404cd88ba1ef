"""What a decoder on any device must do, against the same model on the CPU."""

import numpy as np

from tokenglass.engine.interrupt import Interrupt

# More than one chunk of the decoder's.
IDS = np.random.default_rng(0).integers(3, 300, 75).tolist()


def softmax(logits):
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def cache_of(decoder):
    graph, length = decoder.graph, len(decoder.ids)
    return np.array([read(layer, length) for layer in range(graph.layers) for read in (graph.keys, graph.values)])


def exercise(decoder):
    """The numbers of a prompt, a step, a branch, a draft and each kind of look. The looks must change nothing."""
    go = Interrupt()
    logits = [decoder.prefill(IDS[:70], go), decoder.step(IDS[70], go), decoder.prefill([*IDS[:50], 9, 8], go)]
    logits += [*decoder.score_ahead(IDS[71:75], go)]
    decoder.scratch.prefill(IDS[60:], go)
    before = cache_of(decoder)
    inspection = decoder.inspect(range(5, 45), go, lens=True)
    logits += [*inspection.logits, *decoder.score(range(10, 50), go), decoder.logits_after(3, go)]
    assert np.array_equal(cache_of(decoder), before)
    logits.append(decoder.step(7, go))
    return {"logits": np.array(logits), "states": inspection.states, "qkv": inspection.qkv, "cache": before}


def assert_close(decoder, on_cpu, tolerance):
    """`tolerance` is a share of each array's largest value."""
    expected = exercise(on_cpu)
    for name, values in exercise(decoder).items():
        assert values.dtype == np.float32
        largest = np.abs(expected[name]).max()
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=tolerance * largest, err_msg=name)
