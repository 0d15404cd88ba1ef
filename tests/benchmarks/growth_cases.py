"""The cases of growth.py. Each prepares its input and returns the work to be measured."""

import contextlib
import gc
import io
import json
import random
import string
import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from tests.benchmarks.window import wait
from tokenglass.chat.conversation import Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.cli.main import main
from tokenglass.engine.sampler import Sampling
from tokenglass.folders import data_folder
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import make_window, start_qt
from tokenglass.ui.widgets.text_box import TextBox


def word(size):
    return "".join(random.Random(1).choices(string.ascii_letters, k=size))


def rule(size):
    """A word with such long tokens that it fits the context, and so reaches the panels."""
    return "=" * size


def code(size):
    pairs = (f"def scale_{n}(value):  # Step {n}\n    return max(value * {n}, len('text'))\n" for n in range(size // 2))
    return f"```python\n{''.join(pairs)}```"


def turns(size):
    roles = ("assistant", "user")
    return [{"role": roles[(size - n) % 2], "content": f"Tell me about the number {n}. " * 5} for n in range(size)]


def exchange(make, size):
    return [{"role": role, "content": make(size)} for role in ("user", "assistant")]


def saved(content):
    path = data_folder() / "input"
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return str(path)


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(arguments) == 0
    return printed.getvalue()


def given(name, flag, make, *flags):
    return lambda model, size: partial(command, name, "--model", model, flag, saved(make(size)), *flags)


def round_trip(make):
    def work(path):
        chat = json.loads(command("chats", "import", path, "--json"))["id"]
        command("chats", "export", chat, "--output", path)
        command("chats", "import", path)

    return lambda model, size: partial(work, saved(make(size)))


def long_reply(model, size):
    flags = ["--max-tokens", str(size), "--ignore-eos", "--temperature", "0", "--no-draft", "--save", "--json"]
    return partial(command, "run", "Hello", "--model", model, *flags)


class Watch:
    """The longest time that the window's thread has worked without coming back to the event loop."""

    def __init__(self):
        self.reset()
        self.timer = QTimer(interval=10)
        self.timer.timeout.connect(self.tick)

    def reset(self):
        self.longest, self.last = 0, time.thread_time()

    def tick(self):
        now = time.thread_time()
        self.longest, self.last = max(self.longest, now - self.last), now


def until(done):
    """Then until the window, its threads included, has been at rest for a while."""
    while not done():
        wait(20)
    while True:
        began = time.process_time()
        wait(700)
        if time.process_time() - began < 0.03:
            return


def paste(window, text):
    QApplication.clipboard().setText(text)
    box = window.pane.composer.box
    QTest.keyClick(box, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    until(lambda: window.workspace.draft.tokens.count)
    for _ in range(5):
        QTest.keyClick(box, Qt.Key.Key_A)
        wait(100)
    QTest.keyClick(box, Qt.Key.Key_Return)
    until(lambda: window.workspace.session.run is None)


def fill_fields(window, text):
    """Each field of each panel in turn, and the search box."""
    QApplication.clipboard().setText(text)

    def fill(owner):
        for field in (*owner.findChildren(QLineEdit), *owner.findChildren(TextBox)):
            if field.isVisible():
                QTest.keyClick(field, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
                until(lambda: True)

    fill(window.sidebar)
    for name in ("Attention", "Embeddings", "Tokenizer"):
        window.show_view(name)
        panel = getattr(window, name.lower())
        for page in getattr(panel, "pages", [panel]):
            if page is not panel:
                panel.open(page)
            fill(page)


def visit(window, path):
    """Import a chat, resize the window, send a message, select an early token, search, and export."""
    workspace = window.workspace
    session, exported = workspace.session, []
    workspace.store.import_files([Path(path)], lambda report: session.open(report.chats[0].id))
    until(lambda: session.conversation.root.children)
    window.resize(1400, 800)
    until(lambda: True)
    session.configure(ChatSettings(max_tokens=2))
    session.send("Thanks.")
    until(lambda: session.run is None)
    if (last := session.conversation.path()[-1]).reply:
        workspace.selection.select(last, 50)
        until(lambda: True)
    window.sidebar.search.setText("the number")
    workspace.store.export_file(session.conversation, Path(path), lambda: exported.append(True))
    until(lambda: exported)


def stream_text(window, text):
    """Far more than a context holds, in pieces of 2,000 characters."""
    session = window.workspace.session
    node = Node("assistant")
    session.show_branch(session.conversation.add(session.conversation.root, node))
    for end in range(0, len(text) + 2000, 2000):
        node.text = text[:end]
        session.advanced.emit(node)
        wait(15)
    until(lambda: True)


def stream_tokens(window, size, token_view=False):
    window.workspace.preferences.token_view = token_view
    session = window.workspace.session
    session.configure(ChatSettings(sampling=Sampling(top_k=40), seed=1, max_tokens=size))
    session.send("Hello")
    until(lambda: session.run is None)
    assert len(session.conversation.path()[-1].reply.ids) == size


def in_window(work, make):
    def prepare(model, size):
        start_qt()
        window = make_window(ModelChoice(resolve(model)))
        gc.freeze()  # As `run_window` does.
        window.show()
        until(lambda: window.workspace.host.state == "ready")
        window.workspace.session.configure(ChatSettings(max_tokens=2))
        content, watch = make(size), Watch()

        def watched():
            watch.reset()
            watch.timer.start()
            work(window, content)
            window.close()
            return watch.longest

        return watched

    return prepare


CASES = {
    "tokenize a word of 100,000 characters": (given("tokenize", "--file", word), 100_000),
    "template, 10,000 lines of code": (given("template", "--file", code), 10_000),
    "template, 10,000 messages": (given("template", "--messages", turns), 10_000),
    "run, 10,000 messages": (given("run", "--messages", turns, "--max-tokens", "2", "--save"), 10_000),
    "run, a reply of 4,000 tokens": (long_reply, 4000),
    "chats import and export, 10,000 messages": (round_trip(turns), 10_000),
    "window: paste a word of 100,000 characters": (in_window(paste, word), 100_000),
    "window: paste and send a rule of 100,000 characters": (in_window(paste, rule), 100_000),
    "window: paste 10,000 lines of code": (in_window(paste, code), 10_000),
    "window: a word of 100,000 characters in each panel": (in_window(fill_fields, word), 100_000),
    "window: import a word of 100,000 characters": (in_window(visit, lambda n: saved(exchange(word, n))), 100_000),
    "window: import 10,000 lines of code": (in_window(visit, lambda n: saved(exchange(code, n))), 10_000),
    "window: import 10,000 messages": (in_window(visit, lambda n: saved(turns(n))), 10_000),
    "window: stream a word of 100,000 characters": (in_window(stream_text, word), 100_000),
    "window: stream 10,000 lines of code": (in_window(stream_text, code), 10_000),
    "window: a reply of 4,000 tokens": (in_window(stream_tokens, int), 4000),
    "window: a reply of 4,000 tokens, in token view": (in_window(partial(stream_tokens, token_view=True), int), 4000),
}
