"""Importing and exporting many chats, through the window."""

import zipfile

from PySide6.QtGui import QAction

from tests.storage.samples import DATA
from tests.ui.test_keeping import choose_file


def trigger(app, words):
    next(action for action in app.window.findChildren(QAction) if action.text().replace("&", "") == words).trigger()


def test_a_folder_is_imported_and_all_chats_are_exported(launch, tmp_path):
    app = launch("smollm2-135m")  # It is not installed here, so no model loads.
    chat = app.session.conversation
    trigger(app, "Import a folder…")
    choose_file(app, DATA / "histories")
    app.until(lambda: app.notice == "Imported 7 chats. 1 chat was here already.")
    assert app.session.conversation is chat
    trigger(app, "Export all chats…")
    choose_file(app, tmp_path / "all.zip")
    app.until(lambda: app.notice.startswith("Exported 7 chats"))
    assert len(zipfile.ZipFile(tmp_path / "all.zip").namelist()) == 8


def test_the_sidebar_marks_the_chat_that_is_replying(app):
    rows = app.window.sidebar.list.rows
    app.start_long_reply()
    assert rows.replying == app.session.conversation.id
    app.session.stop()
    app.until(lambda: rows.replying is None)
