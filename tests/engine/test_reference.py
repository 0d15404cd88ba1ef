"""The real model against what transformers computes."""

import numpy as np
import pytest

from tests.reference import REFERENCE
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling, distribute, draw

GREEDY = Sampling(temperature=0)
END_TOKEN = 2
prompts = pytest.mark.parametrize(
    "case", REFERENCE["completions"] + REFERENCE["chats"], ids=lambda case: case["text"][-48:]
)


def assert_listed(probabilities, pairs, tolerance):
    tokens, expected = zip(*pairs, strict=True)
    assert probabilities[list(tokens)] == pytest.approx(expected, abs=tolerance)


@prompts
def test_fp32_gives_the_reference_probabilities_and_greedy_tokens(fp32_model, case):
    decoder, interrupt = fp32_model.decoder, Interrupt()
    distribution = distribute(decoder.prefill(case["ids"], interrupt), GREEDY)
    assert_listed(distribution.p_model, case["next"], 2e-4)
    reply = [draw(distribution, 0, 0)]
    while len(reply) < 24 and reply[-1] != END_TOKEN:
        reply.append(draw(distribute(decoder.step(reply[-1], interrupt), GREEDY), 0, len(reply)))
    assert reply == case["greedy_ids"]


@prompts
def test_8_bit_probabilities_are_within_six_points(int8_model, case):
    logits = int8_model.decoder.prefill(case["ids"], Interrupt(), split=PassSplit())
    assert_listed(distribute(logits, GREEDY).p_model, case["next"], 0.06)


@pytest.mark.parametrize("case", REFERENCE["sampling"], ids=lambda case: f"kept {case['kept']}")
def test_the_sampler_keeps_and_weighs_what_transformers_does(fp32_model, tokenizer, case):
    ids = tokenizer.encode(case["text"])
    settings = {key: case[key] for key in ("temperature", "top_p", "top_k", "min_p", "repeat_penalty")}
    distribution = distribute(fp32_model.decoder.prefill(ids, Interrupt()), Sampling(**settings), ids)
    assert len(distribution.kept) == pytest.approx(case["kept"], rel=1e-3)
    assert_listed(distribution.p_sampled, case["p_sampled"], 2e-4)


def test_20000_draws_fit_the_sampled_probabilities(fp32_model, tokenizer):
    logits = fp32_model.decoder.prefill(tokenizer.encode("The cat sat on the"), Interrupt())
    distribution = distribute(logits, Sampling(temperature=1.5, top_p=0.9))
    counts = np.bincount([draw(distribution, 7, index) for index in range(20_000)], minlength=len(logits))
    expected = 20_000 * distribution.p_sampled
    assert not counts[expected == 0].any()

    # Pearson's test needs a few expected draws in each class, so the rare tokens form one.
    common = expected >= 10
    counts, expected = (np.append(values[common], values[~common].sum()) for values in (counts, expected))
    freedom = len(counts) - 1
    assert freedom > 100
    assert abs(((counts - expected) ** 2 / expected).sum() - freedom) < 4 * (2 * freedom) ** 0.5


def test_the_real_model_repeats_an_8_bit_run_bit_for_bit(int8_model):
    decoder, interrupt = int8_model.decoder, Interrupt()
    decoder.prefill(REFERENCE["chats"][0]["ids"], interrupt, split=PassSplit())
    for token in REFERENCE["chats"][0]["greedy_ids"][:4]:
        decoder.step(token, interrupt)
    ids = decoder.ids + REFERENCE["chats"][1]["ids"]
    logits, split = decoder.prefill(ids, interrupt), decoder.split

    decoder.prefill([5, 6], interrupt)
    decoder.prefill(ids[:7], interrupt)
    np.testing.assert_array_equal(decoder.prefill(ids, interrupt, split=split), logits)
