import pytest

from tests.replies import GREEDY, WILD, answer, ask, steady
from tokenglass.chat.conversation import Node
from tokenglass.chat.difference import compare, describe_settings, explain_difference, labelled_replies
from tokenglass.engine.generation import Decision


def typed(*texts):
    conversation, question = ask("Hi")
    return [conversation.add(question, Node("assistant", text)) for text in texts]


def marked(comparison):
    difference = comparison.difference
    sides = ((comparison.left, difference.left), (comparison.right, difference.right))
    return [mark and branch[difference.message].content[slice(*mark.span)] for branch, mark in sides]


def test_replies_with_records_differ_at_a_token_and_each_side_is_explained(int8_model, tokenizer):
    conversation, question = ask("one, two, three,", raw=True)
    left = answer(int8_model, conversation, question, tokens=3)
    decide = steady(GREEDY, {2: tokenizer.encode(" banana")[0]})
    right = answer(int8_model, conversation, question, decide, tokens=2, inherited=left.reply.records[:2])
    comparison = compare(left, right)
    assert marked(comparison) == [" five", " banana"]
    verdict, details = explain_difference(comparison)
    assert verdict == "First difference at token 3 of the reply"
    assert f"«·five» (model probability {left.reply.records[2].chosen.p_model:.1%}, drawn)" in details
    assert "«·banana»" in details and details.endswith("forced).")


def test_half_a_character_marks_the_whole_one_and_an_ending_marks_nothing(int8_model, tokenizer):
    conversation, question = ask("An emoji:", raw=True)

    def given(*ids):
        return answer(int8_model, conversation, question, steady(GREEDY, enumerate(ids)), tokens=len(ids))

    llama, star, cut = (given(*tokenizer.encode(text)) for text in ("a🦙", "a🌟", "a"))
    assert marked(compare(llama, star)) == ["🦙", "🌟"]
    assert marked(compare(cut, star)) == ["", "🌟"]
    assert explain_difference(compare(cut, star))[1].startswith("The left ends; the right has")
    again = explain_difference(compare(cut, given(*cut.reply.ids)))
    assert again == ("The two replies are identical", "They match in every token.")


@pytest.mark.parametrize(
    ("left", "right", "marks"),
    [("🦙 cat", "🦙 cot", ["a", "o"]), ("cat", "cats", ["", "s"]), ("", "a", ["", "a"]), ("कि", "की", ["कि", "की"])],
)
def test_text_with_no_records_differs_at_a_character(left, right, marks):
    assert marked(compare(*typed(left, right))) == marks


def test_branches_of_an_edit_differ_in_the_edited_message():
    conversation, first = ask("Hi")
    fork = conversation.add(first, Node("assistant", "Hello"))
    left, right = (fork.add(Node("user", text)).add(Node("assistant", "Yes")) for text in ("Cats?", "Bats?"))
    comparison = compare(left, right)
    assert (comparison.shared, len(comparison.left), marked(comparison)) == (2, 2, ["C", "B"])
    assert explain_difference(comparison)[0] == "First difference at character 1 of your message"
    assert explain_difference(compare(fork, left))[0] == "The two are the same until the left branch ends"
    assert explain_difference(compare(left, left))[0] == "Both sides show the same reply"
    assert [text for _, text in labelled_replies(conversation)] == [
        "Turn 1 · branch 1 · Hello",
        "Turn 2 · branch 1 · Yes",
        "Turn 2 · branch 2 · Yes",
    ]


def test_settings_show_what_moved_and_leave_out_what_was_off(int8_model):
    node = answer(int8_model, *ask("Hi", raw=True), lambda i, _: Decision(WILD if i else GREEDY), seed=42, tokens=3)
    assert describe_settings(node) == "Seed 42 · temperature 0 → 1.3 · top-p 0.9 → 1"
    assert "no seed" in describe_settings(*typed("Hello"))
