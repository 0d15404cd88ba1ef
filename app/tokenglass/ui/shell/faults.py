"""An exception that nothing caught: it is logged, the open chat is saved, and a dialog says so."""

import sys
import threading
from types import TracebackType
from typing import Self

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QWidget

from tokenglass.errors import explain, logger
from tokenglass.log import trace
from tokenglass.ui.shell.about import copy_button
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import STRETCH, button, column, label, row

_MOST_CHARACTERS = 400


class Faults(QObject):
    """The handler of uncaught exceptions.

    Catches them in every thread while it is entered. Each is shown once, since painting would repeat it forever.
    """

    _raised = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.dialog: FaultDialog | None = None
        self._watched: tuple[QWidget, Workspace] | None = None
        self._seen: set[str] = set()
        self._hooks = sys.excepthook, threading.excepthook
        self._raised.connect(self._show, Qt.ConnectionType.QueuedConnection)

    def watch(self, window: QWidget, workspace: Workspace) -> None:
        self._watched = window, workspace

    def __enter__(self) -> Self:
        sys.excepthook = lambda _kind, error, _traceback: self._catch(error)
        threading.excepthook = lambda raised: self._catch(raised.exc_value)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        sys.excepthook, threading.excepthook = self._hooks
        # With no window and no terminal, a launch from the menu would just vanish. Windows has `cli.output.fail`.
        if isinstance(error, Exception) and sys.stderr and not sys.stderr.isatty() and _on_screen():
            FaultDialog(explain(error)).exec()

    def _catch(self, error: BaseException | None) -> None:
        if error is None or (place := trace(error)) in self._seen:
            return
        self._seen.add(place)
        logger.critical("Not caught:", exc_info=error)
        if sys.stderr:
            self._hooks[0](type(error), error, error.__traceback__)
        self._raised.emit(f"{type(error).__name__}: {error}")

    def _show(self, message: str) -> None:
        if self._watched is None:
            return
        window, workspace = self._watched
        if not (self.dialog and self.dialog.isVisible()):
            self.dialog = FaultDialog(message, window, workspace)
            self.dialog.open()
        # The fault may have come between a change and its saving.
        chat = workspace.session.own_chat
        workspace.store.touch(chat, *chat.path())


class FaultDialog(QDialog):
    def __init__(self, message: str, window: QWidget | None = None, workspace: Workspace | None = None) -> None:
        super().__init__(window)
        self.setWindowTitle("Tokenglass met an error")
        advice = "Tokenglass has to close. Your saved chats are kept."
        if workspace and workspace.store.unsaved:
            advice = "Your latest messages could not be saved. Export the chat from the File menu before you quit."
        elif window:
            advice = "Your chats are kept. You can carry on; if something looks wrong, start Tokenglass again."
        self.advice = label(f"{advice} To report this, copy the diagnostics. They hold no chat text.", wrap=True)
        self.message = label(message[:_MOST_CHARACTERS], "small", wrap=True)
        self.copy = copy_button(workspace.host if workspace else None)
        close = button("Carry on" if window else "Close", self.accept, "primary")
        self.setLayout(
            column(
                label("Something went wrong inside Tokenglass", "heading"),
                self.advice,
                self.message,
                row(self.copy, STRETCH, close),
                spacing=12,
                margins=(20, 20, 20, 16),
            )
        )
        self.setMinimumWidth(460)


def _on_screen() -> bool:
    return QGuiApplication.platformName() != "offscreen"
