"""Whole models on the native operators, against the stock graph and against themselves."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import tiny_model
from tests.convert.graphs import convert
from tests.device_checks import assert_close, cache_of, softmax
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.opening import open_decoder
from tokenglass.errors import Cancelled, TokenglassError

CONTEXT = 300  # It is not a whole number of tiles.
IDS = np.random.default_rng(0).integers(3, 300, CONTEXT - 10).tolist()
SMALL = {"vocab_size": 301, "hidden_size": 96, "intermediate_size": 160, "num_attention_heads": 6}
SMALL |= {"num_key_value_heads": 2}
ODD = {"vocab_size": 301, "hidden_size": 40, "intermediate_size": 75, "head_dim": 48, "hidden_act": "gelu"}
WRITERS = {
    "llama": functools.partial(tiny_model.write_tiny_llama, **SMALL),
    "odd sizes": functools.partial(tiny_model.write_tiny_llama, tied=False, **ODD),
    "gemma": functools.partial(tiny_model.write_tiny_gemma, **SMALL),
    "granite": functools.partial(tiny_model.write_tiny_granite, **SMALL),
    "smollm3": functools.partial(tiny_model.write_tiny_smollm3, **SMALL),
    "gpt2": tiny_model.write_tiny_gpt2,
}
GO = Interrupt()


@pytest.fixture(scope="module")
def graph_of(tmp_path_factory, checkpoint):
    @functools.cache
    def graph_of(family, precision):
        return convert(WRITERS[family](tmp_path_factory.mktemp("tiny"), checkpoint), precision)

    return graph_of


def native(graph, threads=1):
    decoder = open_decoder(graph, CONTEXT, "cpu", threads)
    assert decoder.kernels.name == "native-1", decoder.kernels.reason
    return decoder


def stock(graph):
    return open_decoder(graph, CONTEXT, "cpu", 1, kernels="stock")


def divergence(truth, decoder, ids=IDS[:100]):
    """The mean KL divergence from the distributions of `truth`."""
    p, q = (softmax(each.score_ahead(ids, GO).astype(float)) for each in (truth, decoder))
    return (p * np.log(p / q)).sum(axis=1).mean()


@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("family", WRITERS)
def test_each_family_is_as_close_to_fp32_as_the_stock_graph_is(graph_of, family, precision):
    graph, truth = graph_of(family, precision), stock(graph_of(family, "fp32"))
    ours, theirs = native(graph), stock(graph)
    assert divergence(theirs, ours) < 0.002
    assert divergence(truth, ours) < 1.1 * divergence(truth, theirs)
    assert_close(ours, theirs, 0.05)
    assert 2 * ours.cache_bytes_per_token == theirs.cache_bytes_per_token


def test_a_model_of_the_first_release_gains_the_native_operators(pytestconfig):
    graph = pytestconfig.rootpath / "tests/data/model-v1/model.onnx"
    ours, theirs = (open_decoder(graph, 128, "cpu", 1, kernels=name) for name in ("auto", "stock"))
    assert (ours.kernels.split_independent, theirs.kernels.split_independent) == (True, False)
    assert divergence(theirs, ours, list(range(100))) < 0.002


def test_the_real_model_is_as_close_to_fp32_as_the_stock_graph_is(fp32_model, int8_model, stock_model, pytestconfig):
    ids = fp32_model.tokenizer.encode((pytestconfig.rootpath / "LICENSE").read_text(encoding="utf-8"))[:200]
    truth, ours, theirs = (model.decoder.twin(CONTEXT) for model in (fp32_model, int8_model, stock_model))
    assert ours.kernels.name == "native-1"
    # Over so few tokens, chance alone moves either figure by a fifth.
    assert divergence(truth, ours, ids) < 1.5 * divergence(truth, theirs, ids)


@pytest.mark.parametrize(
    ("family", "precision"), [("llama", "int8"), ("gemma", "int4"), ("odd sizes", "int8"), ("gpt2", "int8")]
)
def test_any_splits_rewinds_and_threads_give_the_same_bits(graph_of, family, precision):
    graph = graph_of(family, precision)
    whole, decoders = native(graph), [native(graph, threads) for threads in (1, 2, 3)]
    logits = whole.score_ahead(IDS, GO)
    whole.accept(IDS)
    inside, cache = whole.inspect(range(len(IDS)), GO), cache_of(whole)
    moves = st.tuples(st.sampled_from([1, 1, 2, 3, 5, 8, 9, 17, 70, 250]), st.integers(0, 12))

    @settings(max_examples=15)
    @given(st.sampled_from(decoders), st.lists(moves, min_size=1, max_size=8))
    def check(decoder, moves):
        decoder.rewind(0)
        for count, rewound in moves:
            start = max(min(len(decoder.ids), len(IDS) - 1) - rewound, 0)
            decoder.rewind(start)
            decoder.score_ahead([1] * min(rewound + 1, CONTEXT - start), GO)  # It leaves rows that mean nothing.
            tokens = IDS[start : start + count]
            if len(tokens) == 1:
                assert np.array_equal(decoder.step(tokens[0], GO), logits[start])
            else:
                assert np.array_equal(decoder.score_ahead(tokens, GO), logits[start : start + count])
                decoder.accept(tokens)
        end = len(decoder.ids)
        look = decoder.inspect(range(start, end), GO, lens=True)
        assert np.array_equal(look.states, inside.states[:, start:end])
        assert np.array_equal(look.qkv, inside.qkv[:, start:end])
        assert np.array_equal(look.logits, whole.inspect(range(end - 1, end), GO, lens=True).logits)
        assert np.array_equal(look.logits[-1], logits[end - 1])
        assert np.array_equal(cache_of(decoder), cache[:, :, :end])
        assert decoder.split == PassSplit()

    check()


def test_a_split_that_is_given_is_not_needed_and_wastes_no_cache(graph_of):
    decoder, split = native(graph_of("llama", "int8")), PassSplit.of(range(5, 20))
    logits = decoder.prefill(IDS[:30], GO)
    assert decoder.reusable(IDS[:30], split) == 29
    decoder.rewind(0)
    assert np.array_equal(decoder.prefill(IDS[:30], GO, split=split), logits)
    assert decoder.split == PassSplit()


def test_two_sessions_and_a_twin_run_at_once(graph_of):
    first, second = native(graph_of("llama", "int8"), 2), native(graph_of("gemma", "int4"), 2)
    decoders = [first, second, first.twin(CONTEXT)]

    def work(index):
        decoders[index].rewind(0)
        decoders[index].prefill(IDS[index:200], GO)
        return [decoders[index].step(token, GO) for token in IDS[200:260]]

    alone = [work(index) for index in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(work, range(3))), alone)


def test_a_stop_from_another_thread_ends_the_pass_and_leaves_the_cache_sound(graph_of):
    decoder, interrupt, started = native(graph_of("llama", "int8"), 2), Interrupt(), threading.Event()
    expected = decoder.prefill(IDS, GO)
    stopper = threading.Thread(target=lambda: (started.wait(), interrupt.set()))
    stopper.start()
    with pytest.raises(Cancelled):
        while True:
            decoder.rewind(10)
            decoder.prefill(IDS, interrupt, lambda progress: started.set())
    stopper.join()
    assert np.array_equal(decoder.prefill(IDS, GO), expected)


def test_a_pass_beyond_the_cache_is_an_error(graph_of):
    decoder = native(graph_of("llama", "int8"))
    with pytest.raises(TokenglassError, match="outside the cache"):
        decoder.graph.run([1, 2], 319, GO, stepped=False, logit_rows=[0])
