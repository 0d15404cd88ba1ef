"""File dialogs, and the export and import of chats through them."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QDir, QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from tokenglass.ui.state.workspace import Workspace

_FILTERS = {"md": "Markdown (*.md)", "json": "JSON (*.json)", "png": "Picture (*.png)", "csv": "Table (*.csv)"}
_LONGEST_NAME = 60  # A file system allows 255 bytes, and a character can take four.


def ask_where(parent: QWidget, name: str, suffix: str, save: Callable[[Path], None]) -> None:
    dialog = _dialog(parent, "Save as", _FILTERS[suffix], save)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    if dialog.directory() == QDir.current():  # Qt has no last folder yet, and an installed app starts anywhere.
        documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        dialog.setDirectory(documents if QDir(documents).exists() else QDir.homePath())
    dialog.setDefaultSuffix(suffix)
    safe_name = re.sub(r"[^\w -]", "", name)[:_LONGEST_NAME].strip() or "untitled"
    dialog.selectFile(f"{safe_name}.{suffix}")
    dialog.open()


def export_chat(parent: QWidget, workspace: Workspace, suffix: str) -> None:
    chat = workspace.session.conversation

    def save(path: Path) -> None:
        workspace.store.export_file(chat, path, lambda: workspace.notice.emit(f"Exported to {path}"))

    if chat.root.children:
        ask_where(parent, chat.title, suffix, save)
    else:
        workspace.notice.emit("This chat has no messages to export yet.")


def import_chat(parent: QWidget, workspace: Workspace) -> None:
    def load(path: Path) -> None:
        workspace.store.import_file(path, workspace.session.open)

    dialog = _dialog(parent, "Import a chat", f"{_FILTERS['json']};;All files (*)", load)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def _dialog(parent: QWidget, title: str, filters: str, chosen: Callable[[Path], None]) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title, filter=filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    return dialog
