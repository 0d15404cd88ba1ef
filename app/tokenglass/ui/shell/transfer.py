"""Exporting and importing chats from the window: choosing the files, and saying what came of it."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.files import ask_where
from tokenglass.ui.widgets.wording import counted

if TYPE_CHECKING:
    from tokenglass.storage.histories.backup import BackupReport
    from tokenglass.storage.histories.importer import ImportReport

_NAMED_PROBLEMS = 3
_CHAT_FORMATS = ("html", "md", "json")


def export_chat(parent: QWidget, workspace: Workspace, suffix: str) -> None:
    """The dialog starts at the format with this suffix, and offers the others."""
    chat = workspace.session.conversation

    def save(path: Path) -> None:
        workspace.store.export_file(chat, path, lambda: workspace.notice.emit(f"Exported to {path}"))

    if chat.root.children:
        ask_where(parent, chat.title, suffix, save, _CHAT_FORMATS)
    else:
        workspace.notice.emit("This chat has no messages to export yet.")


def export_chats(parent: QWidget, workspace: Workspace, ids: Sequence[str] | None = None) -> None:
    """These chats, or all of them, as one zip."""

    def done(path: Path, report: "BackupReport") -> None:
        _tell(workspace, f"Exported {counted(report.chats, 'chat')} to {path}", report.problems, workspace.notice.emit)

    name = f"Tokenglass chats {time.strftime('%Y-%m-%d')}"
    ask_where(parent, name, "zip", lambda path: workspace.store.export_chats(ids, path, partial(done, path)))


def import_chat(parent: QWidget, workspace: Workspace, *, folder: bool = False) -> None:
    """Ask for any number of files, or for a folder."""
    dialog = QFileDialog(parent.window(), "Import a folder of chats" if folder else "Import chats")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFiles)
    if not folder:
        dialog.setNameFilter("Chats (*.json *.jsonl *.zip);;All files (*)")
    dialog.filesSelected.connect(lambda names: import_paths(workspace, list(map(Path, names))))
    dialog.open()


def import_paths(workspace: Workspace, paths: Sequence[Path]) -> None:
    """A single chat is opened. A history only fills the list, since the user may be at work by the time it is in."""

    def done(report: "ImportReport") -> None:
        single = len(report.chats) == 1 and not report.problems  # Opening a chat would take their notice away.
        if single:
            workspace.session.open(report.chats[0].id)
        if report.left_out or not (single and report.count("added")):
            _tell(workspace, report.summary(), report.problems, workspace.news.emit)

    workspace.store.import_files(paths, done)


def _tell(workspace: Workspace, summary: str, problems: list[str], say: Callable[[str], None]) -> None:
    if not problems:
        say(summary)
        return
    more = len(problems) - _NAMED_PROBLEMS
    rest = f"And {more:,} more. The command line names them all." * (more > 0)
    workspace.problem.emit("\n".join(filter(None, [summary, *problems[:_NAMED_PROBLEMS], rest])))
