"""The About box, and the dialog for an exception that nothing caught."""

import subprocess
import sys
import threading
from importlib import metadata

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QLabel, QPlainTextEdit

from tokenglass.chat.conversation import Node
from tokenglass.log import log_file, open_log
from tokenglass.storage.archive import Archive
from tokenglass.ui.shell.about import AboutDialog, show_about
from tokenglass.ui.shell.faults import Faults

FAULT_WHILE_CLOSING = """
from PySide6.QtCore import QTimer
from tokenglass.model.loading import ModelChoice
from tokenglass.library.source import resolve
from tokenglass.ui import application

def make_window(choice, make=application.make_window):
    window = make(choice)
    window.tour.close = lambda: 1 / 0
    QTimer.singleShot(0, lambda: (window.workspace.session.set_draft("last words", ()), window.close()))
    return window

application.make_window = make_window
application.run_window(ModelChoice(resolve("smollm2-135m")))
"""


def saved_chat():
    archive = Archive()
    try:
        [summary] = archive.search("")
        return archive.load(summary.id)
    finally:
        archive.close()


def test_the_about_box_gives_versions_the_device_and_licences(launch):
    app = launch(device="cpu", threads=1)
    show_about(app.window, app.workspace)
    dialog = app.window.findChild(AboutDialog)
    shown = [label.text() for label in dialog.findChildren(QLabel)]
    assert f"Tokenglass {metadata.version('tokenglass')}" in shown and "CPU" in shown
    assert metadata.version("onnxruntime") in shown and metadata.version("PySide6-Essentials") in shown
    app.click(dialog.copy)
    assert f"ONNX Runtime: {metadata.version('onnxruntime')}" in QApplication.clipboard().text()
    app.click(dialog.licences)
    app.until(lambda: "LGPL 3" in dialog.findChild(QPlainTextEdit).toPlainText())


@pytest.mark.qt_no_exception_capture
def test_an_uncaught_exception_shows_one_dialog_and_loses_no_chat(launch):
    app = launch(threads=1)
    chat = app.session.conversation

    def fail():
        raise ValueError("<b>my secret</b>")

    with open_log(), Faults() as faults:
        faults.watch(app.window, app.window.workspace)
        chat.add(chat.root, Node("user", "my secret"))  # As if the fault came before this was saved.
        QTimer.singleShot(0, fail)
        app.until(lambda: faults.dialog)
        assert faults.dialog.message.text() == "ValueError: <b>my secret</b>"
        app.click(faults.dialog.copy)
        faults.dialog.accept()
        QTimer.singleShot(0, fail)
        app.settle()
        assert not faults.dialog.isVisible()
        threading.Thread(target=lambda: 1 / 0).start()
        app.until(lambda: faults.dialog.isVisible())
        assert "ZeroDivisionError" in faults.dialog.message.text()
    for text in (QApplication.clipboard().text(), log_file().read_text(encoding="utf-8")):
        assert "ValueError" in text and "in fail" in text and "secret" not in text
    app.window.close()
    assert [node.text for node in saved_chat().path()] == ["my secret"]


def test_a_fault_while_the_window_closes_loses_no_draft():
    subprocess.run([sys.executable, "-c", FAULT_WHILE_CLOSING], capture_output=True, timeout=120, check=False)
    assert "ZeroDivisionError" in log_file().read_text(encoding="utf-8")
    assert saved_chat().draft == "last words"
