"""What the user is asked and told when the window closes and the disk does not take everything."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from tokenglass.ui.state.workspace import Workspace

Button = QMessageBox.StandardButton


def confirm_loss(window: QWidget, fault: str) -> bool:
    """Before closing, while a chat can still be exported."""
    text = f"Your latest messages are not saved. {fault}\n\nDo that or export the chat first, or they will be lost."
    return _ask(window, "Close without saving?", text, Button.Cancel, Button.Discard) == Button.Discard


def report_last_writes(workspace: Workspace, *, loss_accepted: bool) -> None:
    """After the workspace has closed. The window is gone by then, and its notices with it."""
    store = workspace.store
    # A disk that takes no chats takes no settings either, and the question about the chats names the cause.
    for message in store.last_failures + ([] if store.unsaved else workspace.last_failures):
        _ask(None, "Tokenglass could not finish", message, Button.Ok)
    while store.unsaved and not loss_accepted:
        text = f"Your latest changes are not saved. {store.fault}\n\nRetry when that is done, or they will be lost."
        if _ask(None, "Close without saving?", text, Button.Retry, Button.Discard) == Button.Discard:
            return
        store.close()


def _ask(parent: QWidget | None, title: str, text: str, safe: Button, other: Button = Button.NoButton) -> int:
    box = QMessageBox(QMessageBox.Icon.Warning, title, text, safe | other, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(safe)
    box.setEscapeButton(safe)
    answer = box.exec()
    box.deleteLater()
    return answer
