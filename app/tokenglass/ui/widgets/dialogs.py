"""Sizing and raising a dialog."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog

from tokenglass.ui.widgets.theme import Theme


def resize_within_screen(dialog: QDialog, theme: Theme, width: int, height: int) -> None:
    """To this size at the theme's zoom, or as much of it as leaves room for the window's frame."""
    room = dialog.screen().availableSize()
    dialog.resize(min(theme.px(width), room.width() - 40), min(theme.px(height), room.height() - 80))


def come_forward(dialog: QDialog) -> None:
    dialog.setWindowState(dialog.windowState() & ~Qt.WindowState.WindowMinimized)
    dialog.show()
    dialog.raise_()
    dialog.activateWindow()
