"""The File menu's export and import of chats."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.files import ask_where, ask_which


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

    ask_which(parent, "Import a chat", "json", load)
