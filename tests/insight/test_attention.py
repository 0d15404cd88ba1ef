import json
import tracemalloc

import numpy as np
import pytest

from tests.device_checks import cache_of
from tests.reference import REFERENCE
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, InputError
from tokenglass.insight.attention import (
    MATRIX_TOKENS,
    attention_matrix,
    attention_pair,
    attention_row,
    read_architecture,
    select,
)

CAT = REFERENCE["inside"][0]
each_case = pytest.mark.parametrize("case", REFERENCE["inside"], ids=lambda case: case["text"])


def having_read(model, ids):
    decoder = model.decoder.scratch
    decoder.prefill(ids, Interrupt())
    return decoder, read_architecture(model.decoder, model.folder)


@each_case
def test_a_row_is_the_one_that_transformers_computes(fp32_model, case):
    row = attention_row(*having_read(fp32_model, case["ids"]), case["position"], Interrupt())
    assert row.weights.shape == (30, 9, case["position"] + 1)
    for head in case["attention"]:
        assert select(row.table, head["layer"], head["head"]) == pytest.approx(head["weights"], abs=1e-3)


def test_means_are_over_the_heads_of_a_layer_over_layers_or_over_both(fp32_model):
    row = attention_row(*having_read(fp32_model, CAT["ids"]), 7, Interrupt())
    assert select(row.table, 7, None) == pytest.approx(row.weights[7].mean(axis=0), abs=1e-6)
    assert select(row.table, None, 3) == pytest.approx(row.weights[:, 3].mean(axis=0), abs=1e-6)
    assert select(row.table, None, None) == pytest.approx(row.weights.mean(axis=(0, 1)), abs=1e-5)


def test_heads_are_ranked_by_their_weight_on_a_key(fp32_model):
    row = attention_row(*having_read(fp32_model, CAT["ids"]), 7, Interrupt())
    ranked = row.ranked_heads(1)
    assert [weight for _, _, weight in ranked] == sorted(row.weights[:, :, 1].ravel(), reverse=True)
    assert all(row.weights[layer, head, 1] == weight for layer, head, weight in ranked)


@each_case
def test_the_matrix_is_causal_and_holds_the_reference_row(fp32_model, case):
    ids = case["ids"] * 4  # More than one pass.
    table = attention_matrix(*having_read(fp32_model, ids), len(ids), Interrupt())
    assert not np.triu(table, 1).any()
    np.testing.assert_allclose(table.sum(axis=-1), 1, atol=1e-4)
    for head in case["attention"]:
        weights = select(table, head["layer"], head["head"])[case["position"], : case["position"] + 1]
        assert weights == pytest.approx(head["weights"], abs=1e-3)


def test_a_pairs_query_and_key_give_the_reference_weight(fp32_model):
    decoder, model = having_read(fp32_model, CAT["ids"])
    row = attention_row(decoder, model, 7, Interrupt())
    for head in CAT["attention"]:
        pairs = [attention_pair(decoder, model, row, head["layer"], head["head"], key) for key in range(8)]
        scores = np.array([pair.query @ pair.key / 8 for pair in pairs])
        assert [pair.score for pair in pairs] == pytest.approx(scores, abs=1e-4)
        assert np.exp(scores) / np.exp(scores).sum() == pytest.approx(head["weights"], abs=1e-3)
        assert [pair.weight for pair in pairs] == pytest.approx(head["weights"], abs=1e-3)


def test_a_pairs_value_is_the_one_that_the_layer_projects(fp32_model):
    decoder, model = having_read(fp32_model, CAT["ids"])
    pair = attention_pair(decoder, model, attention_row(decoder, model, 7, Interrupt()), 13, 8, 1)
    # Nine queries, three keys and three values are packed together, and head 8 shares the last value.
    assert pair.value == pytest.approx(decoder.inspect(range(1, 2), Interrupt()).qkv[13, 0, -64:], abs=1e-4)


def test_in_8_bit_the_matrix_agrees_with_each_row_and_leaves_the_cache_as_it_was(either_model):
    decoder, model = having_read(either_model, CAT["ids"][:6])
    for token in CAT["ids"][6:9]:
        decoder.step(token, Interrupt())
    before = cache_of(decoder)
    table = attention_matrix(decoder, model, 9, Interrupt())
    for position in (0, 5, 6, 8):
        row = attention_row(decoder, model, position, Interrupt())
        np.testing.assert_allclose(table[:, :, position, : position + 1], row.table, atol=1e-5)
    assert np.array_equal(cache_of(decoder), before)
    decoder.rewind(0)


def test_a_row_of_a_long_context_copies_no_cache(either_model):
    decoder, model = having_read(either_model, CAT["ids"])
    decoder.accept([1] * (500 - len(CAT["ids"])))  # What the rows hold does not matter here.
    tracemalloc.start()
    try:
        attention_row(decoder, model, 499, Interrupt())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        decoder.rewind(0)
    assert peak < sum(buffer.nbytes for buffer in decoder.graph.buffers) / 10


def test_what_is_out_of_range_is_refused(int8_model):
    decoder, model = having_read(int8_model, CAT["ids"])
    for position in (-1, len(CAT["ids"])):
        with pytest.raises(InputError, match="outside"):
            attention_row(decoder, model, position, Interrupt())
    with pytest.raises(InputError, match=f"up to {MATRIX_TOKENS} tokens"):
        attention_matrix(decoder, model, MATRIX_TOKENS + 1, Interrupt())
    row = attention_row(decoder, model, 3, Interrupt())
    for layer, head, key in ((30, 0, 0), (0, 9, 0), (0, 0, 4), (0, 0, -1)):
        with pytest.raises(InputError):
            attention_pair(decoder, model, row, layer, head, key)


def test_a_row_can_be_interrupted(int8_model):
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Cancelled):
        attention_row(*having_read(int8_model, CAT["ids"]), 3, interrupt)


def test_a_model_of_an_unknown_shape_is_said_to_expose_no_attention(tmp_path, int8_model):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mamba"}))
    with pytest.raises(InputError, match="does not expose its attention"):
        read_architecture(int8_model.decoder, tmp_path)
