"""Export and import of chats, through file dialogs."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from tokenglass.ui.state.workspace import Workspace

_FILTERS = {"md": "Markdown (*.md)", "json": "JSON (*.json)"}


def export_chat(parent: QWidget, workspace: Workspace, suffix: str) -> None:
    chat = workspace.session.conversation
    if not chat.root.children:
        workspace.notice.emit("This chat has no messages to export yet.")
        return

    def save(path: Path) -> None:
        workspace.store.export_file(chat, path, lambda: workspace.notice.emit(f"Exported to {path}"))

    dialog = _dialog(parent, "Export this chat", _FILTERS[suffix], save)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    name = re.sub(r"[^\w -]", "", chat.title).strip() or "chat"
    dialog.selectFile(f"{name}.{suffix}")
    dialog.open()


def import_chat(parent: QWidget, workspace: Workspace) -> None:
    def load(path: Path) -> None:
        workspace.store.import_file(path, workspace.session.open)

    dialog = _dialog(parent, "Import a chat", f"{_FILTERS['json']};;All files (*)", load)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def _dialog(parent: QWidget, title: str, filters: str, chosen: Callable[[Path], None]) -> QFileDialog:
    dialog = QFileDialog(parent, title, filter=filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    return dialog
