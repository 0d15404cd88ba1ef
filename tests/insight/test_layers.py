import numpy as np
import pytest

from tests.depth_reference import DEPTH
from tests.reference import REFERENCE
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.insight.layers import find_word, likeness, predictions, trace, vectors
from tokenglass.model.access import ModelAccess


def reading(model, ids):
    return ModelAccess(model, Interrupt()).scratch(ids)


@pytest.mark.parametrize("case", REFERENCE["inside"], ids=lambda case: case["text"])
def test_each_layers_likeliest_token_is_that_of_transformers(fp32_model, case):
    seen = trace(reading(fp32_model, case["ids"]), case["position"], Interrupt()).predictions
    tokens, chances = zip(*case["top_after_each_layer"], strict=True)
    assert seen.top[:, 0].tolist() == list(tokens)
    assert seen.top_p[:, 0] == pytest.approx(chances, abs=1e-3)


def test_the_final_tokens_climb_and_the_vectors_movement_are_those_of_transformers(fp32_model, tokenizer):
    case = DEPTH["passage"]
    ids = tokenizer.encode_raw(case["text"])
    traced = trace(reading(fp32_model, ids), len(ids) - 1, Interrupt())
    assert traced.predictions.followed == case["followed"]
    assert traced.predictions.rank.tolist() == pytest.approx(case["rank"], rel=2e-3)
    assert traced.predictions.p == pytest.approx(case["p"], rel=1e-2, abs=0)
    assert traced.movement.distance.ravel() == pytest.approx(case["distance"], rel=1e-3)
    assert traced.movement.degrees.ravel() == pytest.approx(case["degrees"], rel=1e-3)


def test_the_candidates_are_the_followed_token_the_winner_and_those_that_rise_highest(fp32_model):
    case = REFERENCE["inside"][0]
    traced = trace(reading(fp32_model, case["ids"]), case["position"], Interrupt(), followed=7)
    leaders = case["top_after_each_layer"]
    followed, winner, *others = traced.candidates
    assert (followed, winner, len(others)) == (7, leaders[-1][0], 3)
    assert next(token for token, _ in sorted(leaders, key=lambda one: -one[1]) if token != winner) in others
    assert traced.candidates[7] == pytest.approx(traced.predictions.p, rel=1e-4)
    for layer, (token, p) in enumerate(leaders):
        assert token not in traced.candidates or traced.candidates[token][layer] == pytest.approx(p, abs=1e-3)


def test_a_word_starts_the_same_in_two_sentences_and_parts_as_in_transformers(fp32_model, tokenizer):
    case = DEPTH["word"]
    places = [find_word(tokenizer, case["word"], f"{text}, I think", "sentence") for text in case["sentences"]]
    one, other = (vectors(reading(fp32_model, place.ids), len(place.ids) - 1, Interrupt()) for place in places)
    assert np.array_equal(one[0], other[0])
    assert likeness(one, other) == pytest.approx(case["cosines"], abs=1e-3)


def test_a_token_leads_only_from_where_it_stays_ahead():
    logits = np.array([[2, 1], [1, 2], [2, 1], [2, 1]], np.float32)
    assert (predictions(logits).leads_from, predictions(logits, 1).leads_from) == (2, None)
    assert predictions(logits[2:]).leads_from == 0
    with pytest.raises(InputError, match="outside the model's vocabulary"):
        predictions(logits, 2)


@pytest.mark.parametrize(
    ("word", "sentence", "own", "repeated"),
    [
        ("light", "A light, slight delight", " light", False),
        (" LIGHT ", "Light the light now", " light", True),
        ("antidisestablishmentarianism", "Say antidisestablishmentarianism!", " antidisestablishmentarianism", False),
        ("世界", "你好世界啊", "世界", False),
        ("c++", "I write C++ daily", " C++", False),
    ],
)
def test_a_word_is_found_whole_with_all_its_tokens(tokenizer, word, sentence, own, repeated):
    place = find_word(tokenizer, word, sentence, "sentence")
    assert (b"".join(tokenizer.pieces(place.ids[place.start :])).decode(), place.repeated) == (own, repeated)


@pytest.mark.parametrize(
    ("word", "sentence", "message"),
    [
        (" ", "Hi", "Type the word"),
        ("a", "", "Type the sentence"),
        ("light", "slight", "not a word"),
        ("\x04", "a \x04", "no token"),
    ],
)
def test_a_word_that_cannot_be_followed_is_refused(tokenizer, word, sentence, message):
    with pytest.raises(InputError, match=message):
        find_word(tokenizer, word, sentence, "sentence")
