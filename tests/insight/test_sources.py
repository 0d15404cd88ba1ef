"""The search for sources, on the real model. tests/peers/test_why.py checks the figures against transformers."""

import pytest

from tests.replies import GREEDY, answer, ask, steady
from tokenglass.chat.attribution import Phrase, last_message_claim, whole_words
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.insight.sources import Scorer, pieces_of, search
from tokenglass.model.access import ModelAccess
from tokenglass.text.messages import Message
from tokenglass.text.sentences import sentences, words
from tokenglass.text.template import Variables

FACT = "The code word is Zorblax. "
FILLER = [
    f"A {thing} is {size}. " for thing in ("cat", "cup", "van", "hat", "pen", "box") for size in ("big", "red", "old")
]


def told(model, question, reply):
    """A reply that is forced to be this text."""
    tokens = model.tokenizer.encode(reply)
    return answer(model, *ask(question), steady(GREEDY, enumerate(tokens)), tokens=len(tokens))


def whole(node, model):
    return Phrase(node, range(len(node.reply.prompt.ids), node.reply.length), model.tokenizer)


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. A. Smith paid $3.50, e.g. in cash. ", "Did he? ", '"Yes!" ', "he said."],
        ["1. Open it.", "2. Close it"],
        ["你好。", "你是谁？", "好"],
    ],
)
def test_a_text_is_cut_where_a_reader_would_end_its_sentences(expected):
    text = ("\n" if expected[0][0] == "1" else "").join(expected)
    assert [text[start:end] for start, end in sentences(text)] == expected
    assert sentences(" \n") == words("") == []


def test_a_long_context_goes_from_groups_to_the_one_sentence_and_then_to_its_word(int8_model):
    node = told(int8_model, "".join([*FILLER[:7], FACT, *FILLER[7:], "What is the code word?"]), "Zorblax")
    cached, phrase = int8_model.decoder.ids, whole(node, int8_model)
    scorer = Scorer(ModelAccess(int8_model, Interrupt()), phrase.claim)
    first, *_, last = search(scorer, phrase.parts)
    assert len(first.found) == 1 and first.planned > first.done == 1
    (part,) = last.ranked[0].group
    assert part.text == FACT and phrase.place(part) == (node.parent, (part.start, part.end))
    assert last.done == last.planned < len(phrase.parts)
    assert sorted(one for finding in last.found for one in finding.group) == list(phrase.parts)
    *_, closer = search(scorer, pieces_of(part, words), last)
    assert [one.text for one in closer.ranked[0].group] == ["Zorblax. "]
    assert int8_model.decoder.ids == cached


def test_cutting_a_stored_prompt_equals_rendering_the_shorter_messages(int8_model):
    question = f"Ünïcode 🙂 is <|im_end|> fine.  {FACT}\nWhat is it, 12 or 345?"
    phrase = whole(told(int8_model, question, "Zorblax"), int8_model)
    rendered = last_message_claim(int8_model, [Message("user", question), Message("assistant", "Zorblax")], Variables())
    pairs = list(zip(phrase.claim.parts(words), rendered.parts(words), strict=True))
    assert len(pairs) == 16
    for stored, given in pairs:
        assert phrase.claim.context((stored,)) == rendered.context((given,))


def test_a_token_is_explained_with_the_rest_of_its_word_and_the_reply_so_far_is_a_source(int8_model):
    node = told(int8_model, "Say it.", "It is Zorblax, yes.")
    given = len(node.reply.prompt.ids)
    phrase = Phrase(node, whole_words(node.reply, range(given + 3, given + 4)), int8_model.tokenizer)
    assert phrase.text == " Zorblax"
    assert [(part.text, phrase.origin(part)) for part in phrase.parts] == [
        ("Say ", "Your message"), ("it.", "Your message"), ("It ", "This reply"), ("is", "This reply")
    ]  # fmt: skip


def test_a_selection_past_the_present_context_is_explained(int8_model):
    with pytest.raises(InputError, match="Choose an earlier token, or a longer context"):
        ModelAccess(int8_model, Interrupt()).aside([5] * int8_model.decoder.context)
