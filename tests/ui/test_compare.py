import pytest
from PySide6.QtCore import Qt

from tests.replies import GREEDY, answer, ask, steady
from tokenglass.chat.conversation import Node
from tokenglass.chat.reply import Reply
from tokenglass.ui.compare import CompareDialog
from tokenglass.ui.theme import Theme


@pytest.fixture
def open_dialog(qtbot):
    def open_dialog(conversation, left, right):
        dialog = CompareDialog(Theme("light"), conversation, left, right)
        qtbot.addWidget(dialog)
        with qtbot.waitExposed(dialog):
            dialog.show()
        return dialog

    return open_dialog


def test_both_sides_are_marked_and_the_keyboard_picks_another_reply(qtbot, open_dialog, int8_model, tokenizer):
    conversation, question = ask("one, two, three,", raw=True)
    first, second = (answer(int8_model, conversation, question, seed=seed, tokens=3) for seed in (11, 12))
    forced = answer(int8_model, conversation, question, steady(GREEDY, {1: tokenizer.encode(" cats")[0]}), tokens=3)
    dialog = open_dialog(conversation, first, forced)
    assert "token 2" in dialog.verdict.text() and "«·cats»" in dialog.details.text()
    assert all(side.texts[0].highlight_rect() for side in (dialog.left, dialog.right))

    qtbot.keyClick(dialog.right.picker, Qt.Key.Key_Up)
    assert dialog.right.node is second and "identical" in dialog.verdict.text()
    assert not dialog.right.texts[0].highlight_rect()
    assert [side.settings.text()[:7] for side in (dialog.left, dialog.right)] == ["Seed 11", "Seed 12"]
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    assert not dialog.isVisible()


def test_markup_stays_text_and_an_ending_is_marked(open_dialog):
    conversation, question = ask("Hi")
    left, right = (conversation.add(question, Node("assistant", "<img src=a> **b**" + end)) for end in ("", "<i>"))
    dialog = open_dialog(conversation, left, right)
    assert dialog.left.texts[0].toPlainText() == "<img src=a> **b** [end]" and dialog.left.texts[0].highlight_rect()
    assert dialog.right.picker.currentText() == "Turn 1 · branch 2 · <img src=a> **b**<i>"
    assert dialog.details.textFormat() == Qt.TextFormat.PlainText


def test_a_difference_far_down_is_scrolled_into_view(qtbot, open_dialog):
    conversation, question = ask("Hi")
    left, right = (conversation.add(question, Node("assistant", "a line\n" * 200 + end)) for end in "ab")
    dialog = open_dialog(conversation, left, right)
    for side in (dialog.left, dialog.right):
        text = side.texts[0]
        qtbot.waitUntil(lambda text=text: text.viewport().visibleRegion().contains(text.highlight_rect().center()))


def test_a_thousand_messages_are_shown_a_page_at_a_time_and_their_records_stay_packed(open_dialog, int8_model):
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
    dialog = open_dialog(conversation, left, right)
    shown = len(dialog.right.texts)
    assert (dialog.right.picker.count(), len(unpacked)) == (501, 1) and shown < 20
    dialog.right.more.click()
    assert len(dialog.right.texts) == 2 * shown
