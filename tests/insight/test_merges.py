import json
from itertools import pairwise

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from tests.text.sentencepiece import STYLES, write_sentencepiece
from tokenglass.errors import InputError
from tokenglass.insight.merges import trace_merges
from tokenglass.text.tokenizer import Tokenizer

WORDS = st.sampled_from(["the", " the", "ing", "aaaa", "  ", "\n\n", "1984", "'s", "é", "👋", "<|im_end|>", "\x04"])
TEXTS = st.lists(WORDS | st.text(max_size=8) | st.text("etaoinshr ", max_size=20), max_size=8).map("".join)


@pytest.fixture(scope="module")
def description(checkpoint):
    return json.loads((checkpoint / "tokenizer.json").read_text(encoding="utf-8"))


def write_tokenizer(folder, model):
    description = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(description), encoding="utf-8")
    return Tokenizer(folder)


def bpe(vocabulary, merges, **options):
    return {"type": "BPE", "vocab": {piece: n for n, piece in enumerate(vocabulary)}, "merges": merges, **options}


def assert_built_by_rules(tokenizer, ids):
    replayed = trace_merges(tokenizer, ids)
    steps = list(replayed.steps())
    assert steps[-1] == tokenizer.pieces(ids)
    assert list(replayed.ids) == ids
    assert all(merge.rank is not None for merge in replayed.merges)
    for before, after in pairwise(steps):
        assert len(after) == len(before) - 1
        assert b"".join(after) == b"".join(before)
    return replayed


@given(text=TEXTS)
def test_the_replay_of_any_text_goes_from_bytes_to_the_tokenizers_own_pieces(tokenizer, text):
    if ids := tokenizer.encode(text):
        assert {len(piece) for piece in assert_built_by_rules(tokenizer, ids).start} == {1}


@pytest.mark.parametrize("style", STYLES)
def test_a_sentencepiece_replay_ends_in_its_own_pieces(tmp_path, style):
    tokenizer = write_sentencepiece(tmp_path, style)

    @given(
        st.lists(st.sampled_from(["hi", " hi", "h", "i", " ", "<s>"]) | st.text(max_size=3), min_size=1).map("".join)
    )
    def check(text):
        assert_built_by_rules(tokenizer, tokenizer.encode_raw(text))

    check()
    steps = list(trace_merges(tokenizer, tokenizer.encode("hié")).steps())
    assert steps == [(*start, b"\xc3", b"\xa9") for start in [(b" ", b"h", b"i"), (b" ", b"hi"), (b" hi",)]]


@pytest.mark.parametrize("rules", [30, 300, 5000])
def test_a_step_is_what_the_tokenizer_gives_with_only_the_rules_up_to_its_rank(tokenizer, description, rules):
    text = "Multidisciplinary studies in 1984"
    fewer = description | {"model": description["model"] | {"merges": description["model"]["merges"][:rules]}}
    expected = tokenizers.Tokenizer.from_str(json.dumps(fewer)).compile().encode(text).ids
    replayed = trace_merges(tokenizer, tokenizer.encode(text))
    made = sum(merge.rank < rules for merge in replayed.merges)
    assert list(replayed.steps())[made] == tokenizer.pieces(expected)


def test_a_rank_is_the_rules_place_in_the_tokenizers_file(tokenizer, description):
    rules, replayed = description["model"]["merges"], trace_merges(tokenizer, tokenizer.encode("Multidisciplinary"))
    assert replayed.rules == len(rules)
    assert [rules[merge.rank] for merge in replayed.merges] == [b" ".join(m.parts).decode() for m in replayed.merges]


def test_a_control_token_is_not_built_from_parts(tokenizer):
    assert list(trace_merges(tokenizer, tokenizer.encode_raw("<|im_end|>")).steps()) == [(b"<|im_end|>",)]


def test_a_word_that_is_looked_up_whole_has_no_rank(tmp_path):
    tokenizer = write_tokenizer(tmp_path, bpe(["a", "b", "c", "ab", "abcc"], [["a", "b"]], ignore_merges=True))
    merges = trace_merges(tokenizer, tokenizer.encode("abcc")).merges
    assert [(merge.piece, merge.rank) for merge in merges] == [(b"ab", 0), (b"abcc", None)]


def test_marks_for_the_rest_and_the_end_of_a_word_are_followed(tmp_path):
    vocabulary, merges = ["a", "##b", "##c</w>", "##bc</w>", "abc</w>"], [["##b", "##c</w>"], ["a", "##bc</w>"]]
    model = bpe(vocabulary, merges, continuing_subword_prefix="##", end_of_word_suffix="</w>")
    tokenizer = write_tokenizer(tmp_path, model)
    assert [merge.rank for merge in trace_merges(tokenizer, tokenizer.encode("abc")).merges] == [0, 1]


def test_a_tokenizer_that_is_not_bpe_says_so(tmp_path):
    tokenizer = write_tokenizer(tmp_path, {"type": "WordLevel", "vocab": {"hi": 0, "?": 1}, "unk_token": "?"})
    with pytest.raises(InputError, match="uses WordLevel, not byte-pair encoding"):
        trace_merges(tokenizer, tokenizer.encode("hi"))


@pytest.mark.parametrize(("text", "words"), [("", "nothing to merge"), ("word " * 300, "too long")])
def test_no_text_and_too_long_a_text_are_refused(tokenizer, text, words):
    with pytest.raises(InputError, match=words):
        trace_merges(tokenizer, tokenizer.encode(text))
