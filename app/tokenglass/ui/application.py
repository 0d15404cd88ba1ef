"""Starts Qt and opens the window."""

import signal

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from tokenglass.chat.model import ModelChoice
from tokenglass.chat.preferences import load_preferences
from tokenglass.ui.single_instance import SingleInstance
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.window import MainWindow

_SIGNAL_MILLISECONDS = 500


def start_qt() -> QApplication:
    application = QApplication.instance() or QApplication(["tokenglass"])
    assert isinstance(application, QApplication)
    application.setApplicationName("Tokenglass")
    application.setStyle("Fusion")  # The one style that takes our colours on every platform.
    return application


def make_window(choice: ModelChoice) -> MainWindow:
    preferences, problem = load_preferences()
    window = MainWindow(Workspace(choice, preferences))
    if problem:
        window.pane.notice.warn(problem)
    return window


def run_window(choice: ModelChoice) -> None:
    application = start_qt()
    instance = SingleInstance()
    if not instance.claim():
        return
    window = make_window(choice)
    instance.raise_requested.connect(window.come_forward)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    # Python handles a signal only while it runs, so it is woken now and then.
    heartbeat = QTimer(interval=_SIGNAL_MILLISECONDS)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    window.closed.connect(application.quit)
    window.show()
    application.exec()
    instance.release()
