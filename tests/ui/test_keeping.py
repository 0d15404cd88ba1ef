"""What the window keeps between launches, and attachments, export and import."""

import json
import subprocess
import sys

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QComboBox, QFileDialog

from tests.ui.driver import LEFT
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.storage.archive import Archive

Key, Control, Shift = Qt.Key, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier

KILLED_WINDOW = """
import sys
from PySide6.QtCore import QTimer
from tokenglass.model.loading import ModelChoice
from tokenglass.library.source import resolve
from tokenglass.ui.application import make_window, start_qt

application = start_qt()
window = make_window(ModelChoice(resolve(sys.argv[1])))
window.show()
session = window.workspace.session
session.set_pace(slow=True)
session.advanced.connect(lambda node: print(len(node.reply.ids), flush=True))
session.send("Write a very long story about a dragon.")
application.exec()
"""


def drop(app, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    app.pane.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier))


def choose_file(app, path):
    dialog = QApplication.activeModalWidget()
    assert isinstance(dialog, QFileDialog)
    dialog.focusWidget().clearFocus()
    dialog.selectFile(str(path))
    dialog.accept()
    with app.qtbot.waitActive(app.window):
        app.window.activateWindow()


def test_the_chat_the_draft_and_the_look_survive_a_restart(launch):
    app = launch()
    app.configure(max_tokens=6)
    node = app.ask("Why is the sky blue?")
    app.box.setPlainText("unsent 🦙")
    app.workspace.theme.choose("dark", 1)
    app.press(Key.Key_Equal, Control)
    app.window.template.close()
    app.window.close()

    app = launch()
    app.until(lambda: app.path)
    assert app.session.conversation.title == "Why is the sky blue?"
    assert app.path[-1].reply.records == node.reply.records
    assert app.box.toPlainText() == "unsent 🦙"
    assert (app.workspace.theme.dark, app.workspace.theme.zoom) == (True, 1.1)
    assert (app.window.template.isVisible(), app.window.token_ids.isVisible()) == (False, True)


def test_an_old_chats_tokens_show_their_saved_candidates_and_then_the_whole_distribution(launch):
    app = launch()
    app.configure(max_tokens=6)
    app.ask("Hi")
    app.window.close()

    app = launch("smollm2-135m")  # It is not installed here, so no model loads.
    app.until(lambda: app.path)
    node = app.path[-1]
    app.selection.select(node, node.reply.length - 1)
    app.settle()
    assert app.bars()[0].candidate == node.reply.records[-1].odds.top[0]
    assert "Saved candidates. The model is not loaded" in app.window.next_token.note.text()
    assert len(app.window.token_ids.field.chips) == node.reply.length
    app.window.close()

    app = launch()
    app.until(lambda: app.path)
    assert app.host.model.decoder.scratch.ids == []
    app.selection.select(app.path[-1], node.reply.length - 1)
    app.window.sampler.sliders["temperature"].setValue(150)
    app.until(lambda: "the same logits" in app.window.next_token.note.text())
    assert app.bars()[0].p_model == node.reply.records[-1].odds.top[0].p_model


def test_a_reply_from_the_stock_graph_is_marked_as_recomputed_on_the_native_operators(launch):
    app = launch(kernels="stock")
    app.configure(seed=1, max_tokens=6)
    reply = app.ask("Hi").reply
    app.window.close()

    app = launch()
    app.until(lambda: app.path)
    assert (app.path[-1].reply.model.kernels, app.host.model.info.kernels) == ("stock", "native-1")
    app.selection.select(app.path[-1], reply.length - 1)
    app.window.sampler.sliders["temperature"].setValue(150)
    app.until(lambda: "Recomputed" in app.window.next_token.note.text())
    assert app.bars()[0].p_model == pytest.approx(reply.records[-1].odds.top[0].p_model, abs=0.1)
    app.window.show_view("Attention")
    app.until(lambda: app.window.attention.bar.why.text() == "recomputed")


def test_a_killed_window_loses_at_most_the_last_moment(launch, int8_folder):
    with subprocess.Popen([sys.executable, "-c", KILLED_WINDOW, int8_folder], stdout=subprocess.PIPE) as process:
        shown = next(count for count in map(int, process.stdout) if count >= 4)
        process.kill()
    app = launch()
    app.until(lambda: app.path)
    node = app.path[-1]
    # In slow motion the tokens are more than a second apart.
    assert len(node.reply.ids) >= shown - 1
    assert "interrupted" in app.card(node).figures.text()
    assert app.card(node).extend.isVisible()


def test_a_reply_goes_on_in_its_own_chat_while_another_is_open(app):
    node, chat = app.start_long_reply(), app.session.conversation
    app.press(Key.Key_N, Control)
    seen = len(node.reply.ids)
    app.until(lambda: len(node.reply.ids) > seen)
    assert (app.path, app.pane.transcript.cards, app.window.token_ids.field.chips) == ([], {}, [])
    assert "replying in another chat" in app.pane.header.status.text()
    app.window.sidebar.opened.emit(chat.id)
    assert app.path[-1] is node


def test_deleting_the_open_chat_stops_its_reply_and_undo_brings_it_back(app):
    node = app.start_long_reply()
    app.window.sidebar.delete_current()
    assert app.finish() is None
    app.press(Key.Key_T, Control | Shift)
    app.until(lambda: app.path)
    assert app.path[-1].id == node.id
    assert node.text.startswith(app.path[-1].text)


def test_a_long_chat_makes_widgets_only_for_its_latest_messages(app):
    chat = Conversation()
    node = chat.root
    for number in range(1000):
        node = chat.add(node, Node("assistant" if number % 2 else "user", f"Message {number}"))
    with Archive() as archive:
        archive.save(chat, *chat.nodes())
    app.session.open(chat.id)
    app.until(lambda: app.path)
    transcript = app.pane.transcript
    assert [node.text for node in transcript.cards] == [f"Message {number}" for number in range(990, 1000)]
    app.click(transcript.earlier)
    assert len(transcript.cards) == 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_dropped_file_shows_its_cost_and_reaches_the_model(app, tmp_path, encoding):
    path = tmp_path / "menu.txt"
    path.write_bytes("café €3\r\nthé €2\r\n".encode(encoding))
    drop(app, path)
    app.until(lambda: app.workspace.draft.tokens.files)
    (row,) = app.pane.composer.files.rows.values()
    cost = int(row.name.text().removeprefix("menu.txt · ").removesuffix(" tokens"))
    app.send("")
    prompt = app.finish().reply.prompt
    assert "menu.txt:\n```\ncafé €3\nthé €2\n```" in prompt.text
    assert len(prompt.ids) == 30 + cost  # The template's own tokens.
    assert app.pane.composer.files.rows == {}


def test_a_dropped_binary_file_is_refused(app, tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    drop(app, tmp_path / "photo.png")
    app.until(lambda: "photo.png is not a text file" in app.notice)
    assert app.pane.composer.files.rows == {}


def test_a_chat_is_exported_and_imported_through_the_menus(app, tmp_path):
    node, first = app.ask("Hi"), app.session.conversation
    app.press(Key.Key_E, Control)
    choose_file(app, tmp_path / "chat.md")
    app.until(lambda: "chat.md" in app.notice)
    assert node.text.strip() in (tmp_path / "chat.md").read_text(encoding="utf-8")
    app.press(Key.Key_E, Control)
    dialog = QApplication.activeModalWidget()
    formats = dialog.findChild(QComboBox, "fileTypeCombo")
    app.qtbot.keyClicks(formats, "W")
    assert "Web page" in formats.currentText() and dialog.selectedFiles()[0].endswith("Hi.html")
    choose_file(app, tmp_path / "chat")
    app.until(lambda: "chat.html" in app.notice)
    assert node.reply.model.label in (tmp_path / "chat.html").read_text(encoding="utf-8")
    app.press(Key.Key_E, Control | Shift)
    choose_file(app, tmp_path / "chat.json")
    app.until(lambda: "chat.json" in app.notice)
    app.press(Key.Key_O, Control)
    choose_file(app, tmp_path / "chat.json")
    app.until(lambda: app.session.conversation is not first)
    assert app.path[-1].reply.records == node.reply.records


def test_a_bad_import_names_its_fault_and_leaves_the_open_chat(app, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps([{"role": "wizard", "content": "Hi"}]))
    chat = app.session.conversation
    app.press(Key.Key_O, Control)
    choose_file(app, tmp_path / "bad.json")
    app.until(lambda: "wizard" in app.notice)
    assert app.session.conversation is chat


def test_a_data_folder_that_cannot_be_written_gives_a_message_and_keeps_the_text(launch, home):
    home.write_text("A file stands where the folder should be.")
    app = launch()
    app.configure(max_tokens=6)
    node = app.ask("Hi")
    app.until(lambda: app.workspace.store.unsaved and app.notice)
    assert app.card(node).text.toPlainText() == node.text.strip()
    home.unlink()
    app.until(lambda: not app.workspace.store.unsaved)
    with Archive() as archive:
        assert archive.load(app.session.conversation.id).path()[-1].text == node.text


def test_a_chat_deleted_while_it_loads_does_not_open(app):
    app.ask("Hi")
    deleted = app.session.conversation.id
    app.window.new_chat(raw=False)
    app.window.sidebar.set_current(deleted)
    app.session.open(deleted)
    app.window.sidebar.delete_current()
    listed = []
    app.workspace.store.search("", listed.append)
    app.until(lambda: listed)
    assert app.session.conversation.id != deleted


def test_an_unsent_edit_is_still_there_after_a_visit_to_another_chat(app):
    app.ask("Hi")
    chat, card = app.session.conversation, app.card(app.path[0])
    app.click(card.edit)
    card.box.setPlainText("Half an edit")
    app.window.new_chat(raw=False)
    app.session.open(chat.id)
    app.until(lambda: app.path)
    assert app.card(app.path[0]).box.toPlainText() == "Half an edit"


def test_text_typed_before_a_message_is_accepted_is_kept(app):
    app.send("Hi")
    app.box.setPlainText("History of Rome")
    app.finish()
    assert (app.path[0].text, app.box.toPlainText()) == ("Hi", "History of Rome")
