import pytest

from tests.replies import WILD, answer, ask, steady
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Conversation, Node, automatic_title


def test_an_edit_adds_a_branch_and_overwrites_nothing():
    conversation, first = ask("Hi")
    reply = conversation.add(first, Node("assistant", "Hello"))
    edit = conversation.add(conversation.root, Node("user", "Hey"))
    assert conversation.path() == [edit]
    assert list(conversation.nodes()) == [first, reply, edit]
    conversation.root.shown = first
    assert conversation.path() == reply.lineage() == [first, reply]


def test_a_chat_deeper_than_the_call_stack_can_be_walked():
    conversation = Conversation()
    last = conversation.root
    for number in range(5000):
        last = conversation.add(last, Node("user", str(number)))
    assert len(conversation.path()) == len(last.lineage()) == len(list(conversation.nodes())) == 5000


def test_the_first_message_names_the_chat_and_later_ones_do_not():
    conversation, _ = ask("  Why is\nthe sky blue? ")
    ask("And the sea?", conversation)
    assert conversation.title == "Why is the sky blue?"


@pytest.mark.parametrize("text", ["word " * 500, "x" * 500, "你好" * 500])
def test_a_long_title_is_cut_with_an_ellipsis(text):
    title = automatic_title(text)
    assert 50 < len(title) <= 60 and title.endswith("…") and text.startswith(title[:-1])


def test_a_message_of_files_alone_is_named_by_them_and_files_come_before_text():
    conversation, files = Conversation(), (Attachment("a.py", "pass\n"),)
    conversation.add(conversation.root, Node("user", attachments=files))
    assert conversation.title == "a.py"
    assert Node("user", "Explain.", files).content == "a.py:\n```\npass\n```\n\nExplain."


def test_a_reply_holds_its_text_and_a_record_for_each_position_after_the_prompt(int8_model, tokenizer):
    node = answer(int8_model, *ask("The cat sat on the", raw=True), steady(WILD), tokens=4)
    reply = node.reply
    assert node.text == b"".join(tokenizer.pieces(reply.ids)).decode()
    assert [reply.record_at(position) for position in range(4, 10)] == [None, *reply.records, None]
    assert b"".join(map(reply.piece_at, range(reply.length))).decode() == "The cat sat on the" + node.text
    entropies = [reply.record_at(position).odds.entropy for position in reply.by_uncertainty()]
    assert len(entropies) == 4 and entropies == sorted(entropies, reverse=True)
