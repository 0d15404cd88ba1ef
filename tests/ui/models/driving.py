"""Uses the model manager as a person would."""

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication


def manager(app):
    dialog = app.window.models()
    app.until(dialog.models.details.isVisible)
    return dialog, dialog.models, dialog.models.details


def rows(page):
    return {row.title: row for row in page.list.rows}


def enter(app, page, name):
    page.hub_id.setText(name)
    app.qtbot.keyClick(page.hub_id, Qt.Key.Key_Return)
    app.until(lambda: page.details.listing.name == name)


def offered(app, details, text):
    app.until(lambda: details.action.text() == text and details.action.isEnabled())
    return details.action


def drop(widget, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    how = QPointF(5, 5), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for kind in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(widget, kind(*how))
