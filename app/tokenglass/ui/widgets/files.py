"""File dialogs, and the files in a drop."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QDir, QMimeData, QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog, QWidget

_FILTERS = {"md": "Markdown (*.md)", "json": "JSON (*.json)", "png": "Picture (*.png)", "csv": "Table (*.csv)"}
_FILTERS["gguf"] = "GGUF model (*.gguf)"
_FILTERS["svg"] = "Vector picture (*.svg)"
_FILTERS["html"] = "Web page with each token’s candidates (*.html)"
_FILTERS["zip"] = "Zip of chats (*.zip)"
_LONGEST_NAME = 60  # A file system allows 255 bytes, and a character can take four.


def ask_where(
    parent: QWidget, name: str, suffix: str, save: Callable[[Path], None], others: Sequence[str] = ()
) -> None:
    """`others` are the suffixes of further formats to offer. `save` tells which was chosen by the path's suffix."""
    suffixes = {_FILTERS[one]: one for one in (suffix, *others)}
    dialog = _dialog(parent, "Save as", ";;".join(suffixes), save)
    dialog.filterSelected.connect(lambda chosen: _change_suffix(dialog, suffixes[chosen]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    if dialog.directory() == QDir.current():  # Qt has no last folder yet, and an installed app starts anywhere.
        documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        dialog.setDirectory(documents if QDir(documents).exists() else QDir.homePath())
    dialog.setDefaultSuffix(suffix)
    safe_name = re.sub(r"[^\w -]", "", name)[:_LONGEST_NAME].strip() or "untitled"
    dialog.selectFile(f"{safe_name}.{suffix}")
    dialog.open()


def ask_which(parent: QWidget, title: str, suffix: str, load: Callable[[Path], None]) -> None:
    dialog = _dialog(parent, title, f"{_FILTERS[suffix]};;All files (*)", load)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def local_files(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def _change_suffix(dialog: QFileDialog, suffix: str) -> None:
    """Not every system's dialog changes the name with the format."""
    dialog.setDefaultSuffix(suffix)
    for path in map(Path, dialog.selectedFiles()):
        if path.suffix.removeprefix(".") in _FILTERS.keys() - {suffix}:
            dialog.selectFile(f"{path.stem}.{suffix}")


def _dialog(parent: QWidget, title: str, filters: str, chosen: Callable[[Path], None]) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title, filter=filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    return dialog
