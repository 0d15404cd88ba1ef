import pytest

from tests.reference import REFERENCE
from tokenglass.errors import InputError
from tokenglass.insight.vocabulary import LISTED, MAX_CHARACTERS, around, count, joined_text, parse_ids, search


def pieces(matches):
    return [token.piece for token in matches.tokens]


def test_a_search_ignores_case_and_puts_the_exact_word_first(tokenizer):
    found = pieces(search(tokenizer, "Light"))
    assert set(found[:2]) == {b"Light", b" Light"}
    assert {b" light", b" sunlight"} < set(found)
    assert all(b"light" in piece.lower() for piece in found)


def test_a_space_can_be_typed_as_it_is_shown(tokenizer):
    assert search(tokenizer, "·light") == search(tokenizer, " light")
    assert b" sunlight" not in pieces(search(tokenizer, "·light"))


def test_a_number_finds_its_id_and_then_the_tokens_with_those_digits(tokenizer):
    assert pieces(search(tokenizer, "2"))[:2] == [b"<|im_end|>", b"2"]
    assert search(tokenizer, "#2").tokens[0].special


def test_a_broad_search_counts_every_match_and_lists_the_closest(tokenizer):
    found = search(tokenizer, "e")
    assert found.total > len(found.tokens) == LISTED
    assert found.size == 49152


def test_a_page_of_the_vocabulary_stops_at_its_ends(tokenizer):
    assert around(tokenizer, 1).tokens[0].id == 0
    assert around(tokenizer, 49151).tokens[-1].id == 49151


@pytest.mark.parametrize("look_up", [search, parse_ids])
@pytest.mark.parametrize("written", ["49152", "-17", "9" * 5000])
def test_an_unknown_id_is_refused_with_the_range(tokenizer, look_up, written):
    with pytest.raises(InputError, match="run from 0 to 49151"):
        look_up(tokenizer, written)


@pytest.mark.parametrize(
    ("text", "words"), [("12 cat", "«cat» is not an ID"), ("[ ]", "no IDs"), ("1 " * 3000, "long")]
)
def test_a_malformed_list_of_ids_is_refused(tokenizer, text, words):
    with pytest.raises(InputError, match=words):
        parse_ids(tokenizer, text)


def test_a_pasted_list_of_ids_turns_back_into_its_text(tokenizer):
    for case in REFERENCE["completions"]:
        assert joined_text(parse_ids(tokenizer, str(case["ids"]))) == case["text"]


def test_part_of_a_character_is_shown_as_bytes(tokenizer):
    tokens = parse_ids(tokenizer, str(tokenizer.encode("👋")))
    assert joined_text(tokens) == "👋"
    assert joined_text(tokens[:1]).startswith("\\xF0")


def test_a_text_is_counted_three_ways(tokenizer):
    counted = count(tokenizer, "The capital of\nFrance is")
    assert (counted.characters, counted.words, len(counted.ids)) == (24, 5, 6)
    with pytest.raises(InputError, match="too long"):
        count(tokenizer, "a" * (MAX_CHARACTERS + 1))
