"""`selftest`: uses the real window as a person would, and checks what it shows."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QDeadlineTimer, QEvent, QEventLoop, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from tokenglass.chat.settings import ChatSettings
from tokenglass.errors import TokenglassError
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import make_window, start_qt
from tokenglass.ui.panels.odds_chart import Bar
from tokenglass.ui.richtext.maths.pictures import typeset
from tokenglass.ui.window import MainWindow

_QUESTION = "Why is the sky blue?"
_SETTINGS = ChatSettings(seed=1, max_tokens=48)
_PATIENCE_MILLISECONDS = 300_000


def run_selftest(choice: ModelChoice, screenshot: Path | None) -> list[str]:
    """The checks that passed. The first one that fails raises an error."""
    start_qt()
    choice = replace(choice, source=resolve(str(choice.folder)))
    with _scratch_home():
        window = make_window(choice)
        try:
            window.show()
            passed = list(_checks(window))
            if screenshot and not window.grab().save(str(screenshot), "PNG"):
                raise TokenglassError(f"The screenshot could not be written to {screenshot}.")
            return passed
        finally:
            window.close()


def _checks(window: MainWindow) -> Iterator[str]:
    def check(name: str, holds: object) -> str:
        if not holds:
            cause = host.problem or window.pane.notice.text.text()
            raise TokenglassError(f"The selftest failed at: {name}. {cause}".strip())
        return name

    def bars() -> list[Bar]:
        return [row for row in window.next_token.chart.rows() if isinstance(row, Bar)]

    host, session = window.workspace.host, window.workspace.session
    _wait(lambda: host.state != "loading")
    yield check("the model loads", host.model)

    session.new_chat(_SETTINGS, raw=bool(host.model and host.model.template is None))
    for character in _QUESTION:
        _press(window.pane.composer.box, Qt.Key.Key_unknown, character)
    _press(window.pane.composer.box, Qt.Key.Key_Return)
    _wait(lambda: session.run is None)
    node = window.workspace.selection.node
    yield check("a message gets a reply", node and node.reply and node.reply.ending and node.text.strip())
    assert node and node.reply
    reply = node.reply
    yield check("the transcript shows the reply", window.pane.transcript.cards[node].text.toPlainText().strip())
    yield check("the template panel shows the prompt", window.template.text.toPlainText().startswith(reply.prompt.text))
    chips = [chip.id for chip in window.token_ids.field.chips if chip.section != "typing"]
    yield check("the chips are the context's IDs", chips == reply.context(reply.length))
    record = reply.record_at(reply.by_uncertainty()[0])
    before = bars()
    yield check("the bars are the least certain token's", record and before[0].candidate == record.odds.top[0])

    yield check("a formula is typeset", typeset("x^2", display=False))

    for _ in range(5):
        _press(window.sampler.sliders["temperature"], Qt.Key.Key_PageUp)
    _wait(lambda: True)
    after = bars()
    yield check("a higher temperature flattens the sampled odds", after[0].p_sampled < before[0].p_sampled)
    yield check("the model's own odds stay the same", after[0].p_model == before[0].p_model)


def _press(widget: QWidget, key: Qt.Key, text: str = "") -> None:
    for kind in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease):
        QApplication.sendEvent(widget, QKeyEvent(kind, key, Qt.KeyboardModifier.NoModifier, text))


def _wait(done: Callable[[], bool]) -> None:
    """Run the window until `done`, and then a moment longer for the panels to follow."""
    deadline, loop = QDeadlineTimer(_PATIENCE_MILLISECONDS), QEventLoop()
    while True:
        finished = done()
        QTimer.singleShot(100, loop.quit)
        loop.exec()
        if finished:
            return
        if deadline.hasExpired():
            raise TokenglassError("The selftest failed: the model did not answer within five minutes.")


@contextlib.contextmanager
def _scratch_home() -> Iterator[None]:
    """The test neither reads nor changes the user's chats and settings."""
    before = os.environ.get("TOKENGLASS_HOME")
    with tempfile.TemporaryDirectory(prefix="tokenglass-selftest-") as folder:
        os.environ["TOKENGLASS_HOME"] = folder
        try:
            yield
        finally:
            os.environ["TOKENGLASS_HOME"] = before or ""
