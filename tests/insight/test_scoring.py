import pytest

from tests.depth_reference import DEPTH
from tests.reference import REFERENCE
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.insight.scoring import continuations, contrast, scores, total
from tokenglass.model.access import ModelAccess


def test_two_continuations_score_as_in_transformers(fp32_model, tokenizer):
    plan = continuations(tokenizer, "The Eiffel Tower is", "324 meters tall", " 400 meters tall")
    assert (plan.start, list(plan.texts)) == (5, [case["ids"] for case in DEPTH["scores"]])
    for ids, case in zip(plan.texts, DEPTH["scores"], strict=True):
        scored = scores(ModelAccess(fp32_model, Interrupt()).scratch(ids), ids, plan.start, Interrupt())
        assert [score.log_p for score in scored] == pytest.approx(case["log_p"][4:], abs=1e-3)
        assert total(scored) == pytest.approx(sum(case["log_p"][4:]), abs=2e-3)


def test_two_prompts_keep_their_own_odds_and_share_what_transformers_says(fp32_model):
    cases = REFERENCE["completions"][:2]
    assert [case["text"] for case in cases] == DEPTH["overlap"]["texts"]
    found = contrast(*(fp32_model.decoder.scratch.prefill(case["ids"], Interrupt()) for case in cases), 10)
    for side, case in zip(found.sides, cases, strict=True):
        assert {score.id: score.p for score in side.top} == pytest.approx(dict(case["next"]), abs=2e-4)
    the = found.sides[0].top[1].id
    assert found.sides[0].p_other[1] == pytest.approx(dict(cases[1]["next"])[the], abs=2e-4)
    assert found.overlap == pytest.approx(DEPTH["overlap"]["overlap"], abs=1e-3)


def test_both_are_scored_from_the_token_that_one_of_them_fuses_with(tokenizer):
    plan = continuations(tokenizer, "The sky is ", "blue", "5")
    assert [tokenizer.pieces(ids[plan.start :]) for ids in plan.texts] == [(b" blue",), (b" ", b"5")]


def test_punctuation_and_chinese_get_no_space(tokenizer):
    plan = continuations(tokenizer, "Say 你好", "!", "世界")
    assert [b"".join(tokenizer.pieces(ids)).decode() for ids in plan.texts] == ["Say 你好!", "Say 你好世界"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ((" ", "a", "b"), "Type the start"),
        (("It is", "", "b"), "Type the first"),
        (("It is", "a", "\x04"), "Type the second"),
        ((".", "..", "a"), "whole token"),
    ],
)
def test_texts_that_leave_nothing_to_score_are_refused(tokenizer, texts, message):
    with pytest.raises(InputError, match=message):
        continuations(tokenizer, *texts)
