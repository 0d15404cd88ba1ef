"""What the window shows when, and what it keeps out of the way."""

import os
import shutil

import pytest
from PySide6.QtCore import Qt

from tests.tiny_model import write_tiny_llama
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.storage.export import export_text
from tokenglass.ui.pane.system_message import SystemMessageDialog
from tokenglass.ui.widgets.wording import percent


def at(app, node, character):
    text = app.card(node).text
    return text.viewport(), text.span_rect((character, character + 1)).center()


def marked(app, node):
    return app.card(node).text.highlight_rect() is not None


def test_before_there_is_a_model_only_the_download_shows_and_then_generation_does(launch, tmp_path, checkpoint):
    app = launch(write_tiny_llama(tmp_path / "tiny", checkpoint))
    window = app.window
    parts = (window.sidebar, window.views, window.pipeline_bar, app.pane.header, app.pane.composer, window.next_token)
    assert app.pane.welcome.setup.start.isVisible() and not any(part.isVisible() for part in parts)
    window.close()
    app = launch(tmp_path / "tiny")
    window = app.window
    window.resize(1280, 800)  # The screen of these tests is smaller, and a saved size is cut down to it.
    app.click(app.pane.welcome.setup.start)
    app.until(lambda: app.host.state == "ready")
    parts = (window.sidebar, window.views, window.pipeline_bar, app.pane.header, app.pane.composer)
    assert all(part.isVisible() for part in (*parts, *window.views.docks[:4]))


def test_a_word_shows_its_odds_on_hover_and_with_no_panels_its_candidates_on_a_click(app):
    node = app.ask("Why is the sky blue?")
    pointer, first = app.pane.transcript.pointer, node.reply.records[0]
    assert marked(app, node) and not app.selection.selected
    app.qtbot.mouseMove(*at(app, node, 1))
    app.until(pointer.hint.isVisible)
    assert pointer.hint.text().startswith(percent(first.chosen.p_model))
    app.click(*at(app, node, 1))
    assert pointer.popover is None

    app.selection.clear()
    app.window.toggle_panels()
    app.settle()
    assert not marked(app, node)
    app.click(*at(app, node, 1))
    chart = pointer.popover.chart
    row = next(row for row, bar in enumerate(chart.rows()) if getattr(bar, "candidate", None) and not bar.chosen)
    other = chart.rows()[row].candidate
    app.qtbot.mouseClick(chart, Qt.MouseButton.LeftButton, pos=chart.row_rect(row).center().toPoint())
    branch = app.finish()
    assert branch.reply.ids[0] == other.id and not pointer.popover.isVisible()
    assert app.card(branch).notes.text() == "You chose 1 token of this reply."
    assert "chosen by the user" in "".join(export_text(app.session.conversation, markdown=True))


def test_the_header_has_the_title_and_the_pace_only_while_it_applies(app):
    header = app.pane.header
    assert header.title.text() == "New chat" and not header.pause.isVisible()
    node = app.start_long_reply()
    assert header.title.text().startswith("Write a very long story") and header.pause.isVisible()
    app.session.stop()
    app.finish()
    card = app.card(node)
    assert not header.step.isVisible() and not card.figures.isVisible() and "tok/s" in card.summary.text()
    app.click(card.details)
    assert card.figures.isVisible() and "seed" in card.figures.text()


def test_a_message_sent_during_a_reply_is_saved_at_once_and_answered_in_its_turn(app):
    first = app.start_long_reply()
    app.session.set_pace(paused=True)
    app.send("And then?")
    app.settle()
    question = app.path[-1]
    assert (question.text, question.parent, app.box.text()) == ("And then?", first, "")
    assert app.card(question).turn.isVisible() and app.session.run.node is first
    app.send("And a third?")
    assert "already waiting" in app.notice and app.box.text() == "And a third?"
    app.session.edit(question, "And after that?")
    question = app.path[-1]
    assert question.text == "And after that?" and app.session.run.node is first
    app.configure(max_tokens=3)
    app.session.stop()
    app.session.set_pace(paused=False)
    app.until(lambda: question.children and not app.session.run)
    assert not first.children[0].children
    assert first.text.strip() in app.path[-1].reply.prompt.text and not app.card(question).turn.isVisible()


def test_a_system_message_stays_in_its_chat_unless_it_is_made_the_default(app):
    for default in (False, True):
        app.pane.edit_system_message()
        dialog = next(one for one in app.pane.findChildren(SystemMessageDialog) if one.isVisible())
        dialog.system.setPlainText("Be brief.")
        dialog.default.setChecked(default)
        app.click(dialog.apply)
        app.window.new_chat(False)
        assert app.session.conversation.settings.system == "Be brief." * default
    settings = app.window.settings()
    assert settings.system.text() == "Be brief."
    settings.system.clear()
    app.click(settings.scheme.pills["Dark"])
    settings.accept()
    app.window.new_chat(False)
    assert app.workspace.theme.dark and app.session.conversation.settings.system == ""


def test_continue_goes_on_from_an_edited_reply(app):
    app.session.edit(app.ask("Name a fruit."), "My favourite is the")
    app.settle()
    app.click(app.card(app.path[-1]).extend)
    node = app.finish()
    assert node.text.startswith("My favourite is the ") and node.reply.forced() == [0, 1, 2, 3]


def test_a_slider_that_was_moved_for_a_selected_word_holds_for_the_next_message(app):
    node = app.ask("Hello")
    app.selection.select_character(node, 0)
    app.settle()
    app.window.sampler.sliders["temperature"].setValue(130)
    assert app.ask("Again").reply.records[0].odds.sampling.temperature == 1.3


@pytest.fixture
def long_chat(app):
    """The needle is in its first message, on a branch that is not shown, and in its last."""
    chat = Conversation()
    first = last = chat.add(chat.root, Node("user", "Where is the Needle?"))
    chat.add(first, Node("assistant", "A needle on a side branch."))
    for number in range(30):
        last = chat.add(last, Node("user" if number % 2 else "assistant", f"Line {number}.\n" * 3))
    chat.add(last, Node("assistant", "The last **needle**."))
    app.workspace.store.touch(chat, *chat.nodes())
    return chat


def in_view(app, text):
    transcript = app.pane.transcript
    card = next((card for node, card in transcript.cards.items() if node.text == text), None)
    return card and app.workspace.marks.on(card.node) and not card.text.visibleRegion().isEmpty()


def test_a_search_result_opens_at_its_match_and_find_steps_through_every_branch(app, long_chat):
    sidebar, finder = app.window.sidebar, app.pane.finder
    sidebar.search.setText("needle")
    rows = sidebar.list.rows
    app.until(lambda: any(getattr(row, "snippet", "") for row in rows.rows))
    app.click(sidebar.list.viewport(), sidebar.list.visualRect(rows.index(rows.numbers[long_chat.id])).center())
    app.until(lambda: in_view(app, "Where is the Needle?"))
    assert finder.count.text() == "1 of 3"
    finder.box.setFocus()
    for text in ("The last **needle**.", "A needle on a side branch.", "Where is the Needle?"):
        app.press(Qt.Key.Key_Return)
        app.until(lambda text=text: in_view(app, text))
    app.press(Qt.Key.Key_Escape)
    assert not finder.isVisible() and not app.workspace.marks.on(app.path[0])


def test_deleting_a_message_or_a_branch_is_saved_and_can_be_undone(app, launch):
    app.ask("One")
    app.ask("Two")
    one, reply, two, last = app.path
    app.card(two).delete_branch.trigger()
    assert app.path == [one, reply] and app.notice == "Deleted 2 messages."
    app.click(app.pane.notice.undo)
    assert app.path == [one, reply, two, last]
    app.card(reply).delete.trigger()
    app.window.close()
    again = launch()
    again.until(lambda: again.path)
    assert [node.id for node in again.path] == [one.id, two.id, last.id]


def test_a_problem_does_not_follow_to_another_chat(app, tmp_path):
    app.ask("Hello")
    app.pane.composer.attach([tmp_path / "missing.txt"])
    app.until(lambda: "missing.txt" in app.notice)
    app.window.new_chat(False)
    assert app.notice == ""


def test_the_panels_keep_their_share_of_a_wider_window_and_sub_tabs_switch_them(app):
    window = app.window
    share = window.next_token.width() / window.width()
    for width in (1500, 1700, 1920):
        window.resize(width, 1080)
        app.settle()
    assert window.next_token.width() / window.width() == pytest.approx(share, abs=0.01)
    assert list(map(window.views.tabText, range(window.views.count()))) == ["Generation", "Why", "Inside", "Words"]
    window.show_view("Inside")
    app.settle()
    app.click(
        next(pill for pill in window.picture.findChildren(type(window.sources.cancel)) if pill.text() == "Layers")
    )
    assert [dock for dock in window.views.docks if dock.isVisible()] == [window.layers]


def test_weights_that_are_overwritten_while_in_use_get_a_message(launch, tmp_path, checkpoint):
    folder = store.install(resolve(str(write_tiny_llama(tmp_path / "tiny", checkpoint))), "int8", unreported)
    app = launch(folder)
    app.configure(max_tokens=2)
    os.truncate(folder / "model.onnx.data", 10)
    app.ask("Hello")
    assert "was overwritten while the model was in use" in app.notice
    app.window.show_view("Embeddings")
    app.until(lambda: "was overwritten" in app.window.embeddings.page.message.text())


def test_embeddings_explain_that_the_loaded_model_was_removed(launch, tmp_path, checkpoint):
    folder = store.install(resolve(str(write_tiny_llama(tmp_path / "tiny", checkpoint))), "int8", unreported)
    app = launch(folder)
    app.configure(max_tokens=2)
    shutil.rmtree(folder)
    assert app.ask("Hello").reply.ids
    app.window.show_view("Embeddings")
    app.until(lambda: "removed after it was loaded" in app.window.embeddings.page.message.text())
