"""Odd and very long text, in every place of the window that takes text."""

import csv
import io
import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit

from tests.odd_texts import DROPPED, NUL, ODD_TEXTS, OPERATORS, SURROGATE
from tests.tiny_model import write_tiny_llama
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Node
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import export_text
from tokenglass.ui.pane.system_message import SystemMessageDialog
from tokenglass.ui.panels.saving import csv_bytes
from tokenglass.ui.widgets.text_box import TextBox

CONTROL = Qt.KeyboardModifier.ControlModifier
ANYWHERE = QTextOption.WrapMode.WrapAnywhere


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, checkpoint, converted_apart):
    return converted_apart(write_tiny_llama(tmp_path_factory.mktemp("tiny"), checkpoint), "int8")


@pytest.fixture
def app(launch, tiny):
    driver = launch(tiny, threads=1, device="cpu")
    driver.configure(seed=1, max_tokens=2)
    return driver


def paste(app, field, text):
    QApplication.clipboard().setText(text)
    field.selectAll()
    app.qtbot.keyClick(field, Qt.Key.Key_V, CONTROL)


def drain(app):
    """Until the threads have answered all that was asked before."""
    app.settle()
    for worker in (app.host.worker, app.workspace.background):
        done = []
        worker.ask(object(), list, lambda _, worker=worker, done=done: worker.fetch(list, done.append))
        app.until(lambda done=done: done)


def try_fields(app, owner):
    """Returns how many fields there were."""
    fields = [*owner.findChildren(QLineEdit), *owner.findChildren(TextBox)]
    fields = [field for field in fields if field.isVisible() and not field.isReadOnly()]
    for text in ODD_TEXTS if fields else ():
        for field in fields:
            paste(app, field, text)
            app.qtbot.keyClick(field, Qt.Key.Key_Return)
        if hasattr(owner, "ask_now"):
            owner.ask_now()
        drain(app)
        owner.grab()
        labels = [*owner.findChildren(QLabel), app.pane.notice.text]
        assert [label.text() for label in labels if "Unexpected" in label.text()] == [], ascii(text)
        if getattr(owner, "answer", None) and hasattr(owner, "table"):
            rows = list(owner.table(owner.answer))
            assert len(list(csv.reader(io.StringIO(csv_bytes(rows).decode("utf-8-sig"), "")))) == len(rows)
    return len(fields)


def test_every_field_of_the_panels_and_dialogs_takes_odd_text(app):
    window, tried = app.window, 0
    app.ask("Hello")
    for name, panel in (("Embeddings", window.embeddings), ("Tokenizer", window.tokenizer)):
        window.show_view(name)
        for page in panel.pages:
            panel.open(page)
            tried += try_fields(app, page)
    for name, panel in (("Attention", window.attention), ("Layers", window.layers), ("Next token", window.next_token)):
        window.show_view(name)
        drain(app)
        tried += try_fields(app, panel)
        app.finish()
    dialog = app.pane.comparison()
    for index in (1, 2):
        dialog.tabs.choose(index)
        tried += try_fields(app, dialog)
    tried += try_fields(app, window.models())
    assert tried >= 15


@pytest.mark.parametrize(("text", "kept"), [(NUL + DROPPED + OPERATORS + "\xa0.",) * 2, (SURROGATE, "ab")])
def test_odd_text_is_kept_in_a_message_a_system_message_and_a_title(app, text, kept):
    """A lone surrogate does not pass between Qt and Python."""
    app.pane.edit_system_message()
    dialog = app.pane.findChild(SystemMessageDialog)
    dialog.system.setPlainText(text)
    dialog.accept()
    app.ask(text)
    chat, sidebar = app.session.conversation, app.window.sidebar
    app.click(app.card(app.path[0]).copy)
    assert QApplication.clipboard().text() == kept
    app.until(lambda: sidebar.list.chat(chat.id))
    sidebar.rename_current()
    sidebar.list.editor.setText(f"New {text}")
    app.qtbot.keyClick(sidebar.list.editor, Qt.Key.Key_Return)
    sidebar.search.setText(text)
    app.until(lambda: (found := sidebar.list.chat(chat.id)) and found.title.startswith("New"))
    app.window.close()
    with Archive() as archive:
        saved = json.loads("".join(export_text(archive.load(chat.id), markdown=False)).encode())
    assert (saved["settings"]["system"], saved["messages"][0]["content"]) == (kept, kept)
    assert saved["title"] == "New " + kept.replace("\xa0", " ")


def test_characters_that_the_tokenizer_drops_are_named_wherever_they_come_from(app):
    app.ask("Hello")
    app.session.set_draft("", (Attachment("log.txt", "a\x04"),))
    app.until(lambda: "U+0004" in app.pane.composer.warning.text())
    app.configure(system="a\x06")
    app.until(lambda: "U+0004, U+0006" in app.pane.composer.warning.text())
    own = app.window.next_token.own_text
    own.setText(DROPPED)
    app.qtbot.keyClick(own, Qt.Key.Key_Return)
    assert "U+0004, U+0006" in app.notice


def test_past_the_limits_nothing_is_added_and_the_draft_stays(app, tmp_path):
    app.box.setPlainText("Mine")
    paste(app, app.box, "word\n" * 200_000 + "s")
    assert (app.box.text(), "limit is 1,000,000" in app.notice) == ("Mine", True)
    for number in range(51):
        (tmp_path / f"{number}.txt").write_text("text")
    app.pane.composer.attach(list(tmp_path.glob("*.txt")))
    drain(app)
    assert (app.session.conversation.draft_attachments, "up to 50" in app.notice) == ((), True)


def test_typing_stops_at_the_limit_and_deleting_does_not(qtbot, monkeypatch):
    monkeypatch.setattr("tokenglass.text.messages.MAX_CHARACTERS", 3)
    qtbot.addWidget(box := TextBox())
    qtbot.keyClicks(box, "abcd")
    qtbot.keyClick(box, Qt.Key.Key_Backspace)
    assert box.text() == "ab"


def test_the_messages_down_to_an_early_token_come_a_page_at_a_time(app):
    chat, transcript = app.session.conversation, app.pane.transcript
    node = chat.root
    for number in range(40):
        node = chat.add(node, Node(("user", "assistant")[number % 2], f"x{number}"))
    reply = app.ask("Hello")
    app.selection.select(reply, app.selection.positions.position_of(app.path[0], 0))
    assert len(transcript.cards) <= 20
    app.until(lambda: app.path[0] in transcript.cards and app.card(app.path[0]).text.highlight_rect())


def test_a_very_long_word_is_not_wrapped_at_word_boundaries(app):
    """That would take Qt minutes for 100,000 letters."""
    paste(app, app.box, "=" * 5000)
    assert app.box.wordWrapMode() == ANYWHERE
    app.qtbot.keyClick(app.box, Qt.Key.Key_Return)
    app.finish()
    app.until(lambda: "=" * 5000 in app.window.template.text.content)
    assert app.window.template.text.wordWrapMode() == ANYWHERE
    assert app.box.wordWrapMode() != ANYWHERE
