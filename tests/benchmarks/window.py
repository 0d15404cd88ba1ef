"""The real window: `python -m tests.benchmarks.window`. It needs a screen, such as `xvfb-run` gives."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import itertools
import random
import tempfile
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEvent, QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.benchmarks.figures import DEPTH, installed, long_text, memory, report, seconds
from tests.tiny_model import write_tiny_llama
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.storage.archive import Archive
from tokenglass.ui.application import make_window, start_qt


def wait(milliseconds):
    """Run the event loop as the app does. `QTest.qWait` keeps the GIL as it sleeps, which starves the other threads."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def until(done):
    """Run the window until `done` holds and what it shows has been painted."""
    while not done():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    for _ in range(3):  # A panel refreshes, lays itself out and paints in successive turns of the event loop.
        QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def milliseconds(action, done=lambda: True):
    return 1000 * seconds(lambda: (action(), until(done)))


def opened(choice):
    window = make_window(choice)
    window.show()
    until(lambda: window.workspace.host.model and window.workspace.host.state == "ready")
    return window


def ask(window, text, tokens):
    session = window.workspace.session
    session.new_chat(ChatSettings(seed=1, max_tokens=tokens))
    session.send(text)
    until(lambda: session.run is None)
    return session.conversation.path()[-1]


def deep_panels(window):
    selection = window.workspace.selection
    node = ask(window, long_text(window.workspace.host.model.tokenizer, DEPTH - 60), 40)
    wait(1000)
    before = memory()
    report(f"The whole app with {node.reply.length:,} tokens in context", [before], "MiB", "under 1,000")
    positions = itertools.count(node.reply.length - 2, -1)

    def click(shown):
        position = next(positions)
        return milliseconds(lambda: selection.select(node, position), lambda: shown() == position)

    window.show_view("Attention")
    shown = lambda: window.attention.scene and window.attention.scene.subject.position  # noqa: E731
    report("Attention for a clicked token", [click(shown) for _ in range(7)], "ms", "500")
    window.show_view("Layers")
    until(lambda: window.layers.step)
    delays = []
    for _ in range(7):
        last = window.layers.step
        fresh = lambda last=last: window.layers.step not in (None,) and window.layers.step is not last  # noqa: E731
        delays.append(milliseconds(lambda: selection.select(node, next(positions)), fresh))
    report("Layers for a clicked token", delays, "ms", "500")

    window.show_view("Embeddings")
    page, delays = window.embeddings.neighbours, []
    for _ in range(8):
        last = page.answer
        fresh = lambda last=last: page.answer is not None and page.answer is not last  # noqa: E731
        delays.append(milliseconds(lambda: selection.select(node, next(positions) - random.randrange(500)), fresh))
    report("Neighbours of a clicked token", delays, "ms", "200")
    selection.clear()
    window.embeddings.show_map([f"#{token}" for token in range(3000, 3499)])
    until(lambda: window.embeddings.map.answer)
    cloud = window.embeddings.map.cloud
    frames = [1000 / milliseconds(lambda: cloud.turn(0.02, 0.005)) for _ in range(120)]
    report(f"A map of {len(window.embeddings.map.answer.points)} points, turning", frames, "frames/s", "60")
    report("Memory that these panels add", [memory() - before], "MiB", "under 200")
    window.show_view("Generation")


def many_chats(window):
    """10,000 chats of six messages, and one of 1,000 messages whose replies have real token records."""
    words = long_text(window.workspace.host.model.tokenizer, 8000).split()
    sample = ask(window, "Write a long story about a lighthouse.", 200)

    def text(count):
        start = random.randrange(len(words) - count)
        return " ".join(words[start : start + count])

    def chat(turns, answer):
        conversation = Conversation()
        node = conversation.root
        for _ in range(turns):
            node = conversation.add(conversation.add(node, Node("user", text(15))), answer())
        return conversation

    long = chat(500, lambda: Node("assistant", sample.text, reply=replace(sample.reply)))
    with Archive() as archive:
        archive.add([long, *(chat(3, lambda: Node("assistant", text(120))) for _ in range(10_000))])
    long_id = long.id
    del long
    wait(2000)
    session, box = window.workspace.session, window.pane.composer.box

    def typing():
        delays = []
        for _ in range(40):
            delays.append(milliseconds(lambda: QTest.keyClick(box, Qt.Key.Key_A)))
            wait(30)
        return delays

    opening = []
    for _ in range(5):
        window.new_chat(raw=False)
        wait(300)
        opening.append(milliseconds(lambda: session.open(long_id), lambda: session.conversation.id == long_id))
    report("Opening a chat of 1,000 messages", opening, "ms", "300")
    wait(1000)
    report("A key press in that chat", typing(), "ms")
    window.new_chat(raw=False)
    report("A key press in an empty chat", typing(), "ms")
    wait(1000)
    searches = []
    for query in ("the", "token", "lighthouse", "the model is a token", "reply", "t", ""):
        rows = window.sidebar.list.rows.rows
        listed = lambda rows=rows: window.sidebar.list.rows.rows is not rows  # noqa: E731
        searches.append(milliseconds(lambda query=query: window.sidebar.search.setText(query), listed))
    report("Searching 10,000 chats", searches, "ms", "300")


def wide_vocabulary(checkpoint):
    """A random model, whose nearly flat odds are the sampler's worst case: top-p has to sort almost every token."""
    window = opened(installed(str(checkpoint)))
    node = ask(window, "Hello", 8)
    window.workspace.selection.select(node, node.reply.length - 2)
    until(window.workspace.odds.distribution)
    wait(300)
    slider = window.sampler.sliders["temperature"]
    moves = [milliseconds(lambda notch=notch: slider.setValue(notch)) for notch in range(80, 200)]
    report("A slider move repainted, on 152,000 tokens", moves, "ms", "16")
    window.close()


def main():
    choice = installed()
    start_qt()
    random.seed(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TOKENGLASS_HOME"] = f"{scratch}/chats"
        window = opened(choice)
        deep_panels(window)
        many_chats(window)
        window.close()
        os.environ["TOKENGLASS_HOME"] = f"{scratch}/wide"
        wide_vocabulary(write_tiny_llama(Path(scratch) / "random", choice.folder, vocab_size=152_000))


if __name__ == "__main__":
    main()
