"""tests/peers/test_heads.py compares the scores with transformers."""

from dataclasses import replace

import numpy as np
import pytest

from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled, InputError
from tokenglass.insight.attention import attention_row, read_architecture
from tokenglass.insight.heads import head_scores, probe_ids
from tokenglass.model.access import ModelAccess


def with_context(model, context):
    return replace(model, decoder=model.decoder.twin(context))


def test_the_labels_hold_on_a_sentence_that_they_were_not_measured_on(int8_model):
    access = ModelAccess(int8_model, Interrupt())
    cached = int8_model.decoder.ids, int8_model.decoder.scratch.ids
    scores = head_scores(access)
    assert (int8_model.decoder.ids, int8_model.decoder.scratch.ids) == cached
    assert head_scores(access) is scores
    assert scores.sink.shape == (30, 9) and np.all(scores.previous + scores.sink <= 1.0001)

    ids = int8_model.tokenizer.encode_raw("We met Ada Quill at noon, and at night we wrote to Ada")
    architecture, last = read_architecture(int8_model.decoder, int8_model.folder), len(ids) - 1
    weights = attention_row(access.whole(ids), architecture, last, Interrupt()).weights
    previous, induction, sink = (weights[scores.heads_with(habit)[0]] for habit in ("previous", "induction", "sink"))
    assert previous.argmax() == last - 1
    assert 1 + induction[1:].argmax() == ids.index(ids[-1]) + 1
    assert sink[0] > 0.8


def test_the_probe_is_ordinary_tokens_twice_and_shrinks_to_fit_the_context(int8_model):
    first, *rest = probe_ids(int8_model)
    assert rest[:40] == rest[40:] and len({first, *rest}) == 41
    assert not any(map(int8_model.tokenizer.is_added, rest))
    assert len(head_scores(ModelAccess(with_context(int8_model, 17), Interrupt())).ids) == 17
    with pytest.raises(InputError, match="context of 17 tokens"):
        probe_ids(with_context(int8_model, 16))


def test_measuring_can_be_interrupted(int8_model):
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Cancelled):
        head_scores(ModelAccess(with_context(int8_model, 100), interrupt))
