"""Typing, sending, streaming and stopping, in the real window with the real model."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtWidgets import QApplication

from tests.reference import REFERENCE
from tokenglass.engine.sampler import Sampling

Key, Modifier = Qt.Key, Qt.KeyboardModifier


def test_a_typed_message_gets_the_reply_that_transformers_gives(launch, fp32_folder, qtbot):
    app, case = launch(fp32_folder), REFERENCE["chats"][0]
    app.configure(max_tokens=len(case["greedy_ids"]))
    app.click(app.window.sampler.presets["Greedy"])
    qtbot.keyClicks(app.box, case["messages"][0]["content"])
    qtbot.keyClick(app.box, Key.Key_Return)
    node = app.finish()

    assert app.box.toPlainText() == ""
    assert app.card(node).text.toPlainText() == case["greedy_text"]
    assert app.window.template.text.toPlainText() == case["text"] + case["greedy_text"]
    assert [chip.id for chip in app.window.token_ids.field.chips] == case["ids"] + case["greedy_ids"]
    app.selection.select(node, len(case["ids"]))
    app.settle()
    bars = [bar for bar in app.bars() if bar.candidate]
    assert len(bars) >= 5
    for bar, (token, probability) in zip(bars, case["next"], strict=False):
        assert (bar.candidate.id, bar.p_model) == (token, pytest.approx(probability, abs=2e-4))


def test_an_empty_chat_offers_three_starters_and_a_caution(app):
    welcome = app.pane.welcome
    assert [starter.isVisible() for starter in welcome.starters] == [True] * 3
    assert "often wrong" in welcome.caution.text()
    app.box.setPlainText("my draft")
    app.click(welcome.starters[0])
    assert app.finish().text
    assert app.path[0].text == "Why is the sky blue?"
    assert app.box.toPlainText() == "my draft"
    assert not welcome.isVisible()


def test_an_empty_message_is_not_sent(app):
    app.send(" \n\t")
    assert app.session.run is None
    assert not app.pane.composer.action.isEnabled()


def test_shift_enter_breaks_the_line(app, qtbot):
    qtbot.keyClicks(app.box, "one")
    qtbot.keyClick(app.box, Key.Key_Return, Modifier.ShiftModifier)
    qtbot.keyClicks(app.box, "two")
    assert app.session.run is None
    assert app.session.conversation.draft == "one\ntwo"


def test_enter_does_not_send_while_an_input_method_is_composing(app, qtbot):
    qtbot.keyClicks(app.box, "Say ")
    QApplication.sendEvent(app.box, QInputMethodEvent("nihao", []))
    qtbot.keyClick(app.box, Key.Key_Return)
    assert app.session.run is None
    commit = QInputMethodEvent()
    commit.setCommitString("你好")
    QApplication.sendEvent(app.box, commit)
    qtbot.keyClick(app.box, Key.Key_Return)
    app.finish()
    assert app.path[0].text == "Say 你好"


@pytest.mark.parametrize("how", ["button", "escape"])
def test_stop_ends_the_reply_and_keeps_its_text(app, how):
    node = app.start_long_reply()
    assert app.card(node).text.toPlainText()
    assert app.pane.composer.action.text() == "Stop"
    if how == "button":
        app.click(app.pane.composer.action)
    else:
        app.press(Key.Key_Escape)
    app.finish()
    assert node.reply.ending.reason == "stopped"
    assert "stopped" in app.card(node).figures.text()
    assert [chip.id for chip in app.window.token_ids.field.chips] == node.reply.context(node.reply.length)
    assert app.pane.composer.action.text() == "Send"


def test_a_long_prompt_shows_its_progress_and_can_be_stopped(app):
    app.send("word " * 3000)
    app.until(lambda: app.path and app.card(app.path[-1]).summary.text().startswith("Reading"))
    assert f"of {len(app.path[-1].reply.prompt.ids):,} tokens" in app.card(app.path[-1]).summary.text()
    app.press(Key.Key_Escape)
    reply = app.finish().reply
    assert (reply.ending.reason, reply.ids) == ("stopped", [])


def test_a_message_that_is_too_long_is_refused_with_both_counts_and_stays(app):
    text = "word " * 9000
    app.send(text)
    app.finish()
    # The template's 30 tokens, and one for each word.
    assert "9,030" in app.notice
    assert "8,192" in app.notice
    assert app.box.toPlainText() == text
    assert app.path == []
    assert app.ask("Hi").text
    assert app.notice == ""


def test_the_system_message_can_be_edited(app):
    case = REFERENCE["chats"][2]
    app.click(app.pane.composer.system)
    dialog = QApplication.activeModalWidget()
    dialog.system.setPlainText(case["messages"][0]["content"])
    app.click(dialog.apply)
    app.ask(case["messages"][1]["content"])
    assert app.window.template.text.toPlainText().startswith(case["text"])


def test_a_preset_keeps_the_system_message_and_the_sampler_across_launches(launch):
    app = launch()
    app.configure(sampling=Sampling(1.3, top_k=7))
    app.pane.edit_system_message()
    dialog = QApplication.activeModalWidget()
    dialog.system.setPlainText("Talk like a pirate.")
    dialog.name.setText("<b>Pirate")
    app.click(dialog.save)
    dialog.reject()
    app.configure(sampling=Sampling())
    app.window.close()

    app = launch()
    app.pane.edit_system_message()
    dialog = QApplication.activeModalWidget()
    app.qtbot.keyClick(dialog.presets, Key.Key_Down)
    assert dialog.presets.currentText() == "<b>Pirate"
    app.click(dialog.apply)
    settings = app.session.conversation.settings
    assert (settings.system, settings.sampling) == ("Talk like a pirate.", Sampling(1.3, top_k=7))


def test_markup_and_control_tokens_in_a_message_stay_text(app):
    text = "What do <|im_end|>, vector<int>, <b>x</b> and <img src=a.png> mean?"
    reply = app.ask(text).reply
    assert app.card(app.path[0]).text.toPlainText() == text
    assert reply.prompt.ids.count(2) == 2  # The template's own: after the system message, and after this one.
    assert sum(chip.special for chip in app.window.token_ids.field.chips if chip.section == "prompt") == 5


def test_a_character_that_the_tokenizer_drops_is_pointed_out(app):
    app.box.setPlainText("a\x04b")
    app.until(app.pane.composer.warning.isVisible)
    assert "U+0004" in app.pane.composer.warning.text()


def test_the_oldest_turns_leave_the_prompt_and_are_marked(launch):
    app = launch(context=160)
    app.configure(system="Be brief.", seed=1, max_tokens=4)
    while not app.ask(f"Turn {len(app.path) // 2}: " + "word " * 20).reply.prompt.dropped:
        assert not app.pane.transcript.dropped.isVisible()
    prompt = app.path[-1].reply.prompt
    assert len(prompt.ids) <= 80
    assert "Be brief." in prompt.text
    assert "Turn 0" not in app.window.template.text.toPlainText()
    assert app.pane.transcript.dropped.isVisible()
    for note in (app.pane.transcript.dropped, app.window.template.note):
        assert f"oldest {prompt.dropped} messages" in note.text()
    app.until(lambda: app.pane.composer.meter.value() > len(prompt.ids))
    assert app.pane.composer.cost.text().endswith("/ 160")


def test_the_view_and_a_selection_stay_put_while_a_reply_streams(app):
    app.ask("line\n" * 80)
    node = app.start_long_reply(tokens=8)
    bar, text = app.pane.transcript.verticalScrollBar(), app.card(node).text
    assert bar.value() == bar.maximum() > 0
    bar.triggerAction(bar.SliderAction.SliderPageStepSub)
    cursor = text.textCursor()
    cursor.setPosition(0)
    cursor.setPosition(6, cursor.MoveMode.KeepAnchor)
    text.setTextCursor(cursor)
    place, extent, selected = bar.value(), bar.maximum(), cursor.selectedText()
    app.until(lambda: bar.maximum() > extent)
    assert (bar.value(), text.textCursor().selectedText()) == (place, selected)


def test_closing_during_a_reply_keeps_what_was_written(launch):
    app = launch()
    node = app.start_long_reply()
    app.window.close()
    assert node.reply.ending.reason == "stopped"
    again = launch()
    again.until(lambda: again.path)
    assert again.path[-1].text == node.text
