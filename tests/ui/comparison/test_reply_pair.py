import pytest
from PySide6.QtCore import Qt

from tests.replies import GREEDY, answer, ask, steady
from tokenglass.chat.conversation import Node
from tokenglass.chat.reply import Reply
from tokenglass.ui.comparison.reply_pair import ReplyPair
from tokenglass.ui.widgets.theme import Theme


@pytest.fixture
def open_pair(qtbot):
    def open_pair(conversation, left, right):
        pair = ReplyPair(Theme("light"), conversation, left, right)
        qtbot.addWidget(pair)
        pair.resize(880, 520)
        with qtbot.waitExposed(pair):
            pair.show()
        return pair

    return open_pair


def test_both_sides_are_marked_and_the_keyboard_picks_another_reply(qtbot, open_pair, int8_model, tokenizer):
    conversation, question = ask("one, two, three,", raw=True)
    first, second = (answer(int8_model, conversation, question, seed=seed, tokens=3) for seed in (11, 12))
    forced = answer(int8_model, conversation, question, steady(GREEDY, {1: tokenizer.encode(" cats")[0]}), tokens=3)
    pair = open_pair(conversation, first, forced)
    assert "token 2" in pair.verdict.text() and "«·cats»" in pair.details.text()
    assert all(side.texts[0].highlight_rect() for side in (pair.left, pair.right))

    qtbot.keyClick(pair.right.picker, Qt.Key.Key_Up)
    assert pair.right.node is second and "identical" in pair.verdict.text()
    assert not pair.right.texts[0].highlight_rect()
    assert [side.settings.text()[:7] for side in (pair.left, pair.right)] == ["Seed 11", "Seed 12"]


def test_markup_stays_text_and_an_ending_is_marked(open_pair):
    conversation, question = ask("Hi")
    left, right = (conversation.add(question, Node("assistant", "<img src=a> **b**" + end)) for end in ("", "<i>"))
    pair = open_pair(conversation, left, right)
    assert pair.left.texts[0].toPlainText() == "<img src=a> **b** [end]" and pair.left.texts[0].highlight_rect()
    assert pair.right.picker.currentText() == "Turn 1 · branch 2 · <img src=a> **b**<i>"
    assert pair.details.textFormat() == Qt.TextFormat.PlainText


def test_a_difference_far_down_is_scrolled_into_view(qtbot, open_pair):
    conversation, question = ask("Hi")
    left, right = (conversation.add(question, Node("assistant", "a line\n" * 200 + end)) for end in "ab")
    pair = open_pair(conversation, left, right)
    for side in (pair.left, pair.right):
        text = side.texts[0]
        qtbot.waitUntil(lambda text=text: text.viewport().visibleRegion().contains(text.highlight_rect().center()))


def test_a_thousand_messages_are_shown_a_page_at_a_time_and_their_records_stay_packed(open_pair, int8_model):
    conversation, question = ask("one, two,", raw=True)
    left = answer(int8_model, conversation, question, tokens=1)
    real, unpacked = left.reply, []

    def unpack():
        unpacked.append(1)
        return real.records

    last = question
    for _ in range(500):
        reply = Reply(real.model, real.options, lambda: real.prompt, unpack, real.ids)
        right = conversation.add(last, Node("assistant", left.text, reply=reply))
        last = conversation.add(right, Node("user", "More"))
    pair = open_pair(conversation, left, right)
    shown = len(pair.right.texts)
    assert (pair.right.picker.count(), len(unpacked)) == (501, 1) and shown < 20
    pair.right.more.click()
    assert len(pair.right.texts) == 2 * shown
