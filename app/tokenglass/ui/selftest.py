"""`selftest`: uses the real window as a person would, and then each part that an installer could have left out."""

import contextlib
import json
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QDeadlineTimer, QEvent, QEventLoop, Qt, QTimer, QUrl
from PySide6.QtGui import QKeyEvent
from PySide6.QtNetwork import QNetworkProxy, QTcpSocket
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QWidget

from tokenglass.chat.settings import ChatSettings
from tokenglass.documents.reading import read_document
from tokenglass.errors import TokenglassError
from tokenglass.folders import bundled, data_folder
from tokenglass.insight.lens_fitting import stored_lens
from tokenglass.library import embedding_model
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.ui.application import make_window, start_qt
from tokenglass.ui.panels.odds_chart import Bar
from tokenglass.ui.richtext.maths.pictures import typeset
from tokenglass.ui.window import MainWindow

_QUESTION = "Why is the sky blue?"
_SETTINGS = ChatSettings(seed=1, max_tokens=48)
_PATIENCE_MILLISECONDS = 300_000
_WORD = "Rayleigh"
_PDF = f"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Count 1 /Kids [3 0 R]>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Contents 4 0 R>> endobj
4 0 obj <<>> stream
BT /Helvetica 12 Tf 20 100 Td ({_WORD}) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""
_DOCX = f"""<document xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<body><p><r><t>{_WORD}</t></r></p></body></document>"""

Checks = Iterator[tuple[str, object]]
"""Each check's name, with a value that is true if it passed."""


def run_selftest(choice: ModelChoice, screenshot: Path | None) -> list[str]:
    """The checks that passed. The first one that fails raises an error."""
    start_qt()
    choice = replace(choice, source=resolve(str(choice.folder)))
    with _scratch_home():
        window = make_window(choice)
        try:
            window.show()
            passed = _passed(window, _chat_checks(window))
            if screenshot and not window.grab().save(str(screenshot), "PNG"):
                raise TokenglassError(f"The screenshot could not be written to {screenshot}.")
            return passed + _passed(window, _part_checks(window)) + _passed(window, _server_checks(window))
        finally:
            window.close()


def _passed(window: MainWindow, checks: Checks) -> list[str]:
    names = []
    for name, holds in checks:
        if not holds:
            cause = window.workspace.host.problem or window.pane.notice.text.text()
            raise TokenglassError(f"The selftest failed at: {name}. {cause}".strip())
        names.append(name)
    return names


def _chat_checks(window: MainWindow) -> Checks:
    def bars() -> list[Bar]:
        return [row for row in window.next_token.chart.rows() if isinstance(row, Bar)]

    host, session = window.workspace.host, window.workspace.session
    _wait(lambda: host.state != "loading")
    yield "the model loads", host.model

    session.new_chat(_SETTINGS, raw=bool(host.model and host.model.template is None))
    for character in _QUESTION:
        _press(window.pane.composer.box, Qt.Key.Key_unknown, character)
    _press(window.pane.composer.box, Qt.Key.Key_Return)
    _wait(lambda: session.run is None)
    node = window.workspace.selection.node
    yield "a message gets a reply", node and node.reply and node.reply.ending and node.text.strip()
    assert node and node.reply
    reply = node.reply
    yield "the transcript shows the reply", window.pane.transcript.cards[node].text.toPlainText().strip()
    yield "the template panel shows the prompt", window.template.text.toPlainText().startswith(reply.prompt.text)
    chips = [chip.id for chip in window.token_ids.field.chips if chip.section != "typing"]
    yield "the chips are the context's IDs", chips == reply.context(reply.length)
    record = reply.record_at(reply.by_uncertainty()[0])
    before = bars()
    yield "the bars are the least certain token's", record and before[0].candidate == record.odds.top[0]

    for _ in range(5):
        _press(window.sampler.sliders["temperature"], Qt.Key.Key_PageUp)
    _wait(lambda: True)
    after = bars()
    yield "a higher temperature flattens the sampled odds", after[0].p_sampled < before[0].p_sampled
    yield "the model's own odds stay the same", after[0].p_model == before[0].p_model


def _part_checks(window: MainWindow) -> Checks:
    model, folder = window.workspace.host.model, data_folder()
    assert model
    # Some processors and models have no native operators, so this only names the kernels, and why.
    yield f"the model runs on {model.info.device}, with the kernels {model.decoder.kernels}", True
    if model.folder.parent == bundled("models").resolve():
        yield "the bundled lens is accepted, with no fitting", stored_lens(model)

    formula = typeset("x^2", display=False)
    yield "a formula is typeset", formula and QSvgRenderer(formula.svg).isValid()

    figure = folder / "figure.svg"
    window.next_token.save.save_picture(figure)
    window.workspace.background.wait_for(lambda: None)
    yield "a chart is saved as SVG", QSvgRenderer(str(figure)).isValid() and b"<text" in figure.read_bytes()

    (folder / "page.pdf").write_bytes(_PDF.encode())
    yield "a PDF is read", _WORD in read_document(folder / "page.pdf").text
    with zipfile.ZipFile(folder / "page.docx", "w") as archive:
        archive.writestr("word/document.xml", _DOCX)
    yield "a DOCX file is read", _WORD in read_document(folder / "page.docx").text


def _server_checks(window: MainWindow) -> Checks:
    serving = window.workspace.serving
    serving.configure(True, ServerSettings(port=0))
    _wait(lambda: bool(serving.url or serving.problem))
    yield "the server listens on this computer", serving.url

    wanted = {"type": "json_schema", "json_schema": {"schema": {"const": _WORD}}}
    answer = _post(f"{serving.url}/completions", {"prompt": _QUESTION, "max_tokens": 32, "response_format": wanted})
    yield "the server answers a request", "choices" in answer
    yield "the answer follows a schema", answer["choices"][0]["text"].strip() == json.dumps(_WORD)
    if embedding_model.location():
        answer = _post(f"{serving.url}/embeddings", {"input": _QUESTION})
        yield "the bundled embedding model gives a vector", "data" in answer and any(answer["data"][0]["embedding"])


def _post(url: str, order: dict[str, Any]) -> Any:
    """In HTTP/1.0, whose response is simply whatever comes before the connection closes."""
    address, body, socket = QUrl(url), json.dumps(order), QTcpSocket()
    socket.setProxy(QNetworkProxy.ProxyType.NoProxy)
    socket.connectToHost(address.host(), address.port())
    headers = f"Host: {address.authority()}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    socket.write(f"POST {address.path()} HTTP/1.0\r\n{headers}\r\n\r\n{body}".encode())
    _wait(lambda: socket.state() == QTcpSocket.SocketState.UnconnectedState)
    if not (response := bytes(socket.readAll().data())):
        raise TokenglassError(f"The selftest failed: {url} did not answer. {socket.errorString()}.")
    return json.loads(response.partition(b"\r\n\r\n")[2])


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
