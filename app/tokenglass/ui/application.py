"""Starts Qt and opens the window."""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QStandardPaths, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from tokenglass.errors import logger
from tokenglass.log import open_log
from tokenglass.model.loading import ModelChoice
from tokenglass.storage.preferences import load_preferences
from tokenglass.terminal import warn
from tokenglass.ui.shell import system_libraries
from tokenglass.ui.shell.diagnostics import model_line, system_line
from tokenglass.ui.shell.faults import Faults
from tokenglass.ui.shell.fitting import show_within_screen
from tokenglass.ui.shell.single_instance import SingleInstance
from tokenglass.ui.state.workspace import Workspace

if TYPE_CHECKING:
    from tokenglass.ui.window import MainWindow

_SIGNAL_MILLISECONDS = 500
_MENU_ENTRIES = QStandardPaths.StandardLocation.ApplicationsLocation


def start_qt() -> QApplication:
    if sys.platform == "win32":
        import ctypes

        # Run from a clone, the window would otherwise share Python's place and icon on the taskbar.
        if "python" in Path(sys.executable).name.lower():
            ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID("Tokenglass")
    application = QApplication.instance() or _new_application()
    assert isinstance(application, QApplication)
    application.setApplicationName("Tokenglass")
    if sys.platform == "linux" and QStandardPaths.locate(_MENU_ENTRIES, "tokenglass.desktop"):
        application.setDesktopFileName("tokenglass")  # Wayland takes the window's icon from the menu entry.
    application.setStyle("Fusion")  # The one style that takes our colours on every platform.
    return application


def _new_application() -> QApplication:
    """Where Linux has no screen that Qt can open, Qt aborts and always blames the same library."""
    if sys.platform != "linux":
        return QApplication(["tokenglass"])
    said: list[str] = []

    def hear(kind: QtMsgType, _context: object, message: str) -> None:
        if kind != QtMsgType.QtFatalMsg:
            said.append(message)
            return
        warn(system_libraries.advice() or f"The window cannot open. Qt says: {[*said, message][0]}")
        os._exit(1)  # Qt aborts as soon as this returns.

    qInstallMessageHandler(hear)
    application = QApplication(["tokenglass"])
    qInstallMessageHandler(None)
    for message in said:
        print(message, file=sys.stderr)
    return application


def make_window(choice: ModelChoice) -> "MainWindow":
    preferences, problem = load_preferences()
    workspace = Workspace(choice, preferences)
    from tokenglass.ui.window import MainWindow  # Only now, so that the model loads during this long import.

    window = MainWindow(workspace)
    if problem:
        window.pane.notice.warn(problem)
    return window


def run_window(choice: ModelChoice) -> None:
    application = start_qt()
    instance = SingleInstance()
    if not instance.claim():
        return
    with open_log(), Faults() as faults:
        logger.info("Started: %s", system_line())
        window = make_window(choice)
        gc.freeze()  # All that was made so far lasts, so no collection need look at it.
        gc.enable()
        faults.watch(window, window.workspace)
        host = window.workspace.host
        host.changed.connect(lambda: logger.info("Model: %s", model_line(host)))
        instance.raise_requested.connect(window.come_forward)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
        # Python handles a signal only while it runs, so it is woken now and then.
        heartbeat = QTimer(interval=_SIGNAL_MILLISECONDS)
        heartbeat.timeout.connect(lambda: None)
        heartbeat.start()
        window.closed.connect(application.quit)
        show_within_screen(window)
        try:
            application.exec()
        finally:
            window.workspace.store.close()  # Closing the window has done this, unless it met a fault.
        logger.info("Closed.")
    instance.release()
