import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reference import REFERENCE
from tests.text.sentencepiece import STYLES, VOCABULARY, ids_of, write_sentencepiece
from tokenglass.errors import InputError
from tokenglass.text.detokenizer import Detokenizer
from tokenglass.text.pieces import piece_label
from tokenglass.text.tokenizer import Tokenizer

MIXED = "🦙 नमस्ते 你好"


def stream(piece, ids, silent=frozenset()):
    return "".join(map(Detokenizer(piece, silent).add, ids))


@pytest.mark.parametrize("case", REFERENCE["tokens"], ids=lambda case: ascii(case["text"]))
def test_text_gets_the_ids_that_transformers_gives(tokenizer, case):
    assert tokenizer.encode_raw(case["text"]) == case["ids"]


@pytest.mark.parametrize("case", REFERENCE["completions"] + REFERENCE["chats"], ids=lambda case: case["text"][-48:])
def test_reference_prompts_encode_and_their_replies_decode(tokenizer, case):
    assert tokenizer.encode_raw(case["text"]) == case["ids"]
    assert stream(tokenizer.piece, case["greedy_ids"], silent={2}) == case["greedy_text"]


@given(st.text())
def test_streaming_gives_back_all_but_the_characters_that_were_warned_of(tokenizer, text):
    lost = tokenizer.unreadable(text)
    text = "".join(char for char in text if char not in lost)
    assert stream(tokenizer.piece, tokenizer.encode(text)) == text


@given(st.text(), st.lists(st.integers(0, 60)))
def test_no_half_character_shows_however_the_bytes_are_cut(text, cuts):
    data, shown = text.encode(), ""
    edges = [0, *sorted(cuts), max(60, len(data))]
    detokenizer = Detokenizer(lambda token: data[edges[token] : edges[token + 1]])
    for token, end in enumerate(edges[1:]):
        shown += detokenizer.add(token)
        assert shown == data[:end].decode(errors="ignore")


@given(st.lists(st.binary(max_size=3)))
def test_bytes_that_are_no_text_are_replaced_as_in_a_whole_decoding(pieces):
    pieces = [*pieces, b"."]
    assert stream(pieces.__getitem__, range(len(pieces))) == b"".join(pieces).decode(errors="replace")


def test_a_stop_in_mid_character_leaves_whole_text(tokenizer):
    ids = tokenizer.encode(MIXED)
    stops = [stream(tokenizer.piece, ids[:length]) for length in range(1, len(ids) + 1)]
    assert all(MIXED.startswith(text) for text in stops)
    assert (stops[0], stops[-1]) == ("", MIXED)


def test_an_end_token_has_no_text(tokenizer):
    assert stream(tokenizer.piece, [*tokenizer.encode("Hi"), 2], silent={0, 2}) == "Hi"


@pytest.mark.parametrize(
    ("piece", "label"),
    [(b"\xf0\x9f", r"\xF0\x9F"), (b" a\n\t", "·a↵⇥"), ("·\u200d\0".encode(), r"\u00B7\u200D\x00"), (b"", "∅")],
)
def test_a_label_shows_spaces_and_stray_bytes(piece, label):
    assert piece_label(piece) == label


def test_a_dropped_character_is_warned_of(tokenizer):
    assert "U+0004" in tokenizer.warning("a\x04b")
    assert tokenizer.warning(MIXED) is None


def test_a_lone_surrogate_is_read_as_the_replacement_character(tokenizer):
    assert tokenizer.encode("a\ud83e") == tokenizer.encode("a\ufffd")


@pytest.mark.parametrize("style", STYLES)
def test_sentencepiece_spaces_and_fallback_bytes_decode(tmp_path, style):
    tokenizer = write_sentencepiece(tmp_path, style)
    assert tuple(tokenizer.encode_raw("hi é")) == ids_of("<s> ▁hi ▁ <0xC3> <0xA9>")
    assert tokenizer.encode_raw("<s>hi").count(1) == 1
    assert stream(tokenizer.piece, tokenizer.encode(MIXED)) == f" {MIXED}"


def test_a_run_of_spaces_that_is_an_added_token_decodes_as_spaces(tmp_path):
    path = write_sentencepiece(tmp_path, "first").path
    description, token = json.loads(path.read_text(encoding="utf-8")), len(VOCABULARY)
    description["model"]["vocab"]["▁▁"] = token
    description["added_tokens"].append(
        description["added_tokens"][0] | {"id": token, "content": "▁▁", "special": False}
    )
    path.write_text(json.dumps(description), encoding="utf-8")
    assert Tokenizer(tmp_path).piece(token) == b"  "


@pytest.mark.parametrize("content", ["", "{}", "[1"])
def test_a_damaged_tokenizer_is_named(tmp_path, content):
    (tmp_path / "tokenizer.json").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=r"tokenizer\.json"):
        Tokenizer(tmp_path)
