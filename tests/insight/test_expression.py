import pytest

from tests.text.sentencepiece import STYLES, write_sentencepiece
from tokenglass.errors import InputError
from tokenglass.insight.expression import parse_expression, parse_words, spelling, split_note


def read(tokenizer, text):
    return [(term.sign, b"".join(token.piece for token in term.tokens)) for term in parse_expression(tokenizer, text)]


@pytest.mark.parametrize("text", ["king - man + woman", "king-man+woman", "king − man + woman", " +king -man +woman\n"])
def test_a_sum_is_read_however_it_is_spaced(tokenizer, text):
    assert read(tokenizer, text) == [(1, b" king"), (-1, b" man"), (1, b" woman")]


@pytest.mark.parametrize(
    ("text", "piece"),
    [("well-known", b" well-known"), ('"king"', b"king"), ("“ New York”", b" New York"), ("#2", b"<|im_end|>")],
)
def test_a_term_can_be_hyphenated_exact_or_an_id(tokenizer, text, piece):
    assert read(tokenizer, text) == [(1, piece)]


@pytest.mark.parametrize("style", STYLES)
def test_sentencepiece_gets_one_leading_space_and_not_two(tmp_path, style):
    assert read(write_sentencepiece(tmp_path, style), "hi") == [(1, b" hi")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  ", "empty"),
        ("king +", "missing after"),
        ("king + - man", "missing between"),
        ("king queen", "between «king» and «queen»"),
        ('"king', "not closed"),
        ('""', "no tokens"),
        ("#49152", "No token has the ID"),
        ("a\x04", "no token for"),
        ("a" * 65, "too long"),
        ("a + " * 20 + "a", "too long"),
    ],
)
def test_a_malformed_expression_says_what_is_wrong(tokenizer, text, words):
    with pytest.raises(InputError, match=words):
        parse_expression(tokenizer, text)


def test_every_token_has_a_spelling_that_leads_back_to_it(tokenizer):
    for token in (*range(400), *range(400, tokenizer.size, 97)):
        (term,) = parse_expression(tokenizer, spelling(tokenizer, token))
        assert ([found.id for found in term.tokens], term.sign) == ([token], 1)


def test_words_of_several_tokens_are_flagged(tokenizer):
    assert split_note(parse_words(tokenizer, "cat, dog", 9)) == ""
    assert "«Tokenglass» is 3 tokens" in split_note(parse_words(tokenizer, "cat Tokenglass", 9))
    assert "and 1 more are several tokens each" in split_note(parse_words(tokenizer, "qzx qzy qzz qzw", 9))
