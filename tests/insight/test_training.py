import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenglass.errors import InputError
from tokenglass.insight.training import MAX_CHARACTERS, train


def test_the_commonest_pair_is_merged_first_and_a_tie_goes_to_the_earlier():
    training = train("\n".join(["low"] * 5 + ["lower"] * 2 + ["newest"] * 6 + ["widest"] * 3))
    merged = [state.pairs[0] for state in training.states[:4]]
    assert merged == [(("e", "s"), 9), (("es", "t"), 9), (("l", "o"), 7), (("lo", "w"), 7)]
    assert training.states[4].pieces["lower"] == ("low", "e", "r")
    assert [state.vocabulary for state in training.states[:3]] == [11, 12, 13]


def test_training_ends_when_no_pair_occurs_twice():
    training = train("ab ab cd")
    assert [state.tokens for state in training.states] == [8, 6]
    assert training.exhausted


@given((st.text("ab \n.") | st.text()).filter(str.strip))
def test_every_stage_still_spells_the_text(text):
    training = train(text)
    for state in training.states:
        pieces = [piece for word in training.words for piece in state.pieces[word]]
        assert "".join(pieces) == text
        assert len(pieces) == state.tokens


@pytest.mark.parametrize(("text", "words"), [(" \n", "no text"), ("a" * (MAX_CHARACTERS + 1), "too long")])
def test_no_text_and_too_long_a_text_are_refused(text, words):
    with pytest.raises(InputError, match=words):
        train(text)
