"""The cache, as the decoder drives it. A tiny model keeps the random sequences quick."""

import contextlib
import threading

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.convert.graphs import convert
from tests.convert.plain_llama import forward
from tests.tiny_model import write_tiny_llama
from tokenglass.engine.decoder import CHUNK
from tokenglass.engine.graphs.buffers import CacheBuffers, Layout
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.opening import open_decoder
from tokenglass.errors import Cancelled, InputError

CONTEXT, VOCABULARY = 512, 300
LONG = np.random.default_rng(0).integers(VOCABULARY, size=CONTEXT).tolist()

# Few distinct tokens, so that a new prompt often agrees with the cache by chance.
tokens = st.integers(0, 3)
additions = st.lists(tokens, max_size=4) | st.sampled_from([LONG[:n] for n in (CHUNK - 1, CHUNK, CHUNK + 1, 150)])
actions = st.lists(
    st.one_of(
        st.tuples(st.just("step"), tokens, st.booleans()),
        st.tuples(st.just("read"), st.tuples(st.integers(0, 80), additions), st.none() | st.integers(0, 2)),
        st.tuples(st.just("rewind"), st.integers(0, 80), st.none()),
    ),
    min_size=1,
    max_size=12,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, checkpoint):
    sizes = {"vocab_size": VOCABULARY, "hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    return write_tiny_llama(tmp_path_factory.mktemp("tiny"), checkpoint, **sizes)


@pytest.fixture(scope="module")
def graphs(folder):
    return {precision: convert(folder, precision) for precision in ("fp32", "int8")}


@pytest.fixture
def decoder(graphs):
    return open_decoder(graphs["fp32"], CONTEXT, threads=1)


def perform(decoder, actions):
    """Yields the tokens that the cache should hold, with their logits, after each action that ran to its end."""
    ids = []
    for kind, argument, stop in actions:
        interrupt = Interrupt()
        if kind == "rewind":
            ids = ids[: max(0, len(ids) - argument)]
            decoder.rewind(len(ids))
        elif kind == "step" and stop:
            interrupt.set()
            with pytest.raises(Cancelled):
                decoder.step(argument, interrupt)
        elif kind == "step":
            ids = [*ids, argument]
            yield ids, decoder.step(argument, interrupt)
        else:
            dropped, added = argument
            ids = (ids[: max(0, len(ids) - dropped)] + added)[: CONTEXT - 20] or [0]
            try:
                yield ids, decoder.prefill(ids, interrupt, stop_after(stop, interrupt))
            except Cancelled:
                ids = ids[: len(decoder.ids)]
        assert decoder.ids == ids


def stop_after(passes, interrupt):
    reports = []

    def report(progress):
        if len(reports) == passes:
            interrupt.set()
        reports.append(progress)

    return report


def pass_starts(decoder, ids):
    reports = []
    decoder.prefill(ids, Interrupt(), reports.append)
    assert {report.total for report in reports} == {len(ids)}
    return [report.done for report in reports]


@settings(max_examples=60)
@given(actions)
def test_fp32_logits_are_those_of_a_fresh_run_whatever_came_before(graphs, actions):
    used, fresh = (open_decoder(graphs["fp32"], CONTEXT, threads=1) for _ in range(2))
    for ids, logits in perform(used, actions):
        fresh.rewind(0)
        np.testing.assert_allclose(logits, fresh.prefill(ids, Interrupt()), atol=1e-3)


@pytest.mark.parametrize("kernels", ["auto", "stock"])
@settings(max_examples=60)
@given(first=actions, meanwhile=actions)
def test_the_stepped_positions_repeat_an_8_bit_run_bit_for_bit(graphs, kernels, first, meanwhile):
    decoder = open_decoder(graphs["int8"], CONTEXT, threads=1, kernels=kernels)
    runs = [(ids, decoder.split, logits) for ids, logits in perform(decoder, first)]
    decoder.rewind(0)
    list(perform(decoder, meanwhile))
    for ids, split, logits in runs:
        decoder.prefill(ids, Interrupt())  # The same tokens, cached in other passes, must not be trusted.
        np.testing.assert_array_equal(decoder.prefill(ids, Interrupt(), split=split), logits)
        assert decoder.split == split


def test_chunks_and_steps_agree_with_a_plain_llama(decoder, folder):
    expected, _ = forward(folder, LONG[:140])
    np.testing.assert_allclose(decoder.prefill(LONG[:135], Interrupt()), expected[134], atol=1e-3)
    for position in range(135, 140):
        np.testing.assert_allclose(decoder.step(LONG[position], Interrupt()), expected[position], atol=1e-3)


@pytest.mark.parametrize("cached", [1, 2, CHUNK, 2 * CHUNK])
@pytest.mark.parametrize("kernels", ["auto", "stock"])
def test_8_bit_logits_do_not_depend_on_how_much_of_the_prompt_was_cached(graphs, kernels, cached):
    used, fresh = (open_decoder(graphs["int8"], CONTEXT, threads=1, kernels=kernels) for _ in range(2))
    ids = LONG[: 2 * CHUNK + 1]
    used.prefill(ids[:cached], Interrupt())
    np.testing.assert_array_equal(used.prefill(ids, Interrupt()), fresh.prefill(ids, Interrupt()))


def test_a_prompt_is_read_in_chunks(decoder):
    assert pass_starts(decoder, LONG[: 2 * CHUNK + 5]) == [0, CHUNK, 2 * CHUNK]


@pytest.mark.parametrize(
    ("ids", "start"),
    [(LONG[:45], 40), (LONG[:40], 39), (LONG[:10], 9), ([*LONG[:20], LONG[20] ^ 1, *LONG[21:40]], 20), ([0, 0], 0)],
    ids=["longer", "same", "shorter", "edited", "unrelated"],
)
def test_only_what_follows_the_common_prefix_is_computed(decoder, ids, start):
    decoder.prefill(LONG[:40], Interrupt())
    assert decoder.reusable(ids) == start
    assert pass_starts(decoder, ids) == [start]


def test_an_interrupted_read_keeps_its_finished_chunks(decoder):
    interrupt = Interrupt()
    with pytest.raises(Cancelled):
        decoder.prefill(LONG[: 3 * CHUNK], interrupt, stop_after(2, interrupt))
    assert pass_starts(decoder, LONG[: 3 * CHUNK]) == [2 * CHUNK]


def test_a_stop_from_another_thread_leaves_the_cache_sound(decoder, folder):
    interrupt, started = Interrupt(), threading.Event()
    stopper = threading.Thread(target=lambda: (started.wait(), interrupt.set()))
    stopper.start()
    with contextlib.suppress(Cancelled):
        while True:
            decoder.rewind(0)
            decoder.prefill(LONG[:200], interrupt, lambda progress: started.set())
    stopper.join()
    np.testing.assert_allclose(decoder.prefill(LONG[:200], Interrupt()), forward(folder, LONG[:200])[0][-1], atol=1e-3)


def test_a_step_writes_one_row_of_buffers_that_never_move(decoder):
    addresses = [buffer.ctypes.data for buffer in decoder.graph.buffers]
    decoder.prefill(LONG[:10], Interrupt())
    decoder.graph.buffers.commit(CONTEXT)
    before = np.array(decoder.graph.buffers)
    decoder.step(1, Interrupt())
    changed = np.array(decoder.graph.buffers) != before
    assert [np.flatnonzero(rows).tolist() for rows in changed.any(axis=(1, 2, 4))] == [[10]] * 4
    assert [buffer.ctypes.data for buffer in decoder.graph.buffers] == addresses


@pytest.mark.parametrize(("kernels", "reserved"), [("auto", 2**29), ("stock", 2**30)])
def test_buffers_take_memory_only_as_they_fill(tmp_path, checkpoint, kernels, reserved):
    sizes = {"num_hidden_layers": 8, "num_attention_heads": 8, "num_key_value_heads": 8, "head_dim": 64}
    graph = convert(write_tiny_llama(tmp_path, checkpoint, max_position_embeddings=32768, **sizes), "int8")
    before = psutil.Process().memory_info().rss
    decoder = open_decoder(graph, 32768, threads=1, kernels=kernels)
    decoder.prefill(LONG[:100], Interrupt())
    decoder.step(1, Interrupt())
    assert sum(buffer.nbytes for buffer in decoder.graph.buffers) == reserved
    assert psutil.Process().memory_info().rss - before < 2**27


def test_the_context_fills_to_its_last_row_and_no_further(graphs, folder):
    decoder = open_decoder(graphs["fp32"], CHUNK + 2, threads=1)
    decoder.prefill(LONG[: CHUNK + 1], Interrupt())
    logits = decoder.step(LONG[CHUNK + 1], Interrupt())
    np.testing.assert_allclose(logits, forward(folder, LONG[: CHUNK + 2])[0][-1], atol=1e-3)
    with pytest.raises(InputError, match="full"):
        decoder.step(0, Interrupt())


@pytest.mark.parametrize("ids", [[], LONG, [1, -1], [VOCABULARY]], ids=["empty", "too long", "negative", "unknown"])
def test_a_prompt_that_cannot_be_read_leaves_the_cache_alone(decoder, ids):
    decoder.prefill([7, 8], Interrupt())
    with pytest.raises(InputError):
        decoder.prefill(ids, Interrupt())
    assert decoder.ids == [7, 8]


def test_preserved_rows_come_back_even_after_a_stop():
    buffers = CacheBuffers([Layout((1, 1, 4, 1))] * 2)
    buffers.commit(4)
    with pytest.raises(Cancelled), buffers.preserving(slice(1, 3)):
        for buffer in buffers:
            buffer[:] = 5
        raise Cancelled
    assert [buffer.ravel().tolist() for buffer in buffers] == [[5, 0, 0, 5]] * 2
