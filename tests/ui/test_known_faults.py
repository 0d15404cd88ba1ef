"""Faults that other chat apps have had, and that only the whole window can show."""

import html
import re
import traceback

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from tests.tiny_model import write_tiny_llama
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.storage.archive import Archive

NO_SYSTEM = (
    "{% if messages[0].role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>{% endfor %}"
)
MARKUP = "<b>vector<int></b> <img src=a.png> ![](a.png)"


@pytest.fixture(scope="module")
def folder(checkpoint, tmp_path_factory, converted_apart):
    """A tiny model whose template refuses a system message, as Gemma 2's does."""
    tiny = write_tiny_llama(tmp_path_factory.mktemp("tiny"), checkpoint, max_position_embeddings=8192)
    (tiny / "chat_template.jinja").write_text(NO_SYSTEM, encoding="utf-8")
    return converted_apart(tiny, "int8")


@pytest.fixture
def app(launch, folder):
    driver = launch(folder, threads=1, device="cpu")
    driver.configure(seed=1, max_tokens=1)
    return driver


def force(app, text, tokens=None):
    """A new branch of the last reply, which is these first tokens of `text`."""
    app.session.branch(app.path[-1], 0, tuple(app.host.model.tokenizer.encode(text)[:tokens]), None)
    return app.finish()


def test_the_template_panel_says_that_the_system_message_joined_the_first_message(app):
    app.configure(system="Be brief.")
    app.ask("Hi")
    panel = app.window.template
    assert panel.text.toPlainText().startswith("<|im_start|>user\nBe brief.\n\nHi<|im_end|>")
    assert panel.note.isVisible() and "system message joined your first message" in panel.note.text()


def test_a_reply_cut_in_mid_character_shows_bytes_in_its_chip_and_none_in_its_text(app):
    app.ask("Hi")
    cut = force(app, "🦙", tokens=1)
    assert app.card(cut).text.toPlainText() == ""
    assert app.window.token_ids.field.chips[-1].piece == b"\xf0\x9f"
    assert r"\xF0\x9F" in app.window.next_token.heading.text()
    assert app.card(force(app, "🦙 नमस्ते 你好")).text.toPlainText() == "🦙 नमस्ते 你好"


def test_markup_in_a_title_a_message_or_a_token_is_html_in_no_label_or_tooltip(app):
    window = app.window
    app.ask(MARKUP)
    node, chat = force(app, MARKUP), app.session.conversation
    assert [app.card(each).text.toPlainText() for each in app.path] == [MARKUP] * 2
    app.selection.select(node, len(node.reply.prompt.ids) + 3)
    for view, ready in {
        "Attention": lambda: window.attention.scene,
        "Layers": lambda: window.layers.step,
        "Embeddings": lambda: window.embeddings.page.answer,
        "Tokenizer": lambda: window.tokenizer.page.answer,
    }.items():
        window.show_view(view)
        app.until(ready)
    rows = window.sidebar.list.rows
    app.until(lambda: chat.id in rows.numbers)
    row = rows.index(rows.numbers[chat.id])
    assert window.sidebar.list.chat(chat.id).title == MARKUP
    assert html.escape(MARKUP) in row.data(Qt.ItemDataRole.ToolTipRole)

    tips = [widget.toolTip() for widget in window.findChildren(QWidget)]
    assert any(html.escape("<b>") in tip for tip in tips)
    assert not [tip for tip in tips if re.search("<b>vector|<int>|<img", tip)]
    window.delete_chat()
    labels = [label for label in window.findChildren(QLabel) if re.search("<b>|<int>|<img", label.text())]
    assert labels
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}


def test_a_key_press_in_a_chat_of_1000_messages_saves_and_rebuilds_none_of_them(app, monkeypatch):
    chat = Conversation()
    node = chat.root
    for number in range(1000):
        node = chat.add(node, Node("assistant" if number % 2 else "user", f"Message {number}"))
    with Archive() as archive:
        archive.add([chat])
    app.session.open(chat.id)
    app.until(lambda: app.path and app.workspace.draft.history > 1000)
    written, write, rebuilt = [], Archive.write, []
    monkeypatch.setattr(Archive, "write", lambda self, snapshot: (write(self, snapshot), written.append(snapshot)))
    monkeypatch.setattr("tokenglass.ui.state.draft._measure", lambda *_, **__: rebuilt.append("the prompt"))
    app.session.path_changed.connect(lambda: rebuilt.append("the transcript"))
    app.qtbot.keyClick(app.box, "a")
    app.until(lambda: written and app.workspace.draft.tokens.count == 1)
    assert ([(snapshot.changed, snapshot.messages) for snapshot in written], rebuilt) == ([({"draft"}, {})], [])


def test_a_new_token_at_the_end_of_4000_adds_only_itself_to_the_live_panels(app):
    node = app.ask("Hi")
    reply, panels = node.reply, app.window
    reply.records.extend(reply.records * 3999)
    reply.ids, node.text = reply.ids * 4000, node.text * 4000
    app.session.set_pace(paused=True)
    app.configure(max_tokens=None)
    app.session.extend(node)
    app.until(lambda: app.session.run.waiting)
    length, laid_out, edits = app.path[-1].reply.length, [], []
    field, flow = panels.token_ids.field, panels.token_ids.field._flow
    field._flow = lambda start: (laid_out.append(start), flow(start))
    panels.template.text.document().contentsChange.connect(lambda _, removed, added: edits.append(removed + added))
    app.session.step()
    app.until(lambda: len(field.chips) == length + 1)
    assert length > 4000
    assert min(laid_out) >= length
    assert 0 < sum(edits) < 100

    walks = []

    class Records(list):
        def __iter__(self):
            walks.append(traceback.extract_stack()[-2].name)
            return super().__iter__()

    reply = app.path[-1].reply
    reply.records = Records(reply.records)
    for token_view in (False, True):
        app.workspace.show_tokens(token_view)
        length = reply.length
        app.session.step()
        app.until(lambda length=length: len(field.chips) == length + 1)
    assert walks == []  # A walk over the whole reply at each token would make its cost grow with the square.
