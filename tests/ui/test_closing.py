"""Closing the window when the disk will not take what is left to write."""

import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMessageBox

from tests.storage.samples import Disk, chat_of
from tokenglass.storage.archive import Archive

Button = QMessageBox.StandardButton
DRAFT = "word " * 20_000


@pytest.fixture
def disk(monkeypatch):
    return Disk(monkeypatch)


@pytest.fixture
def app(disk, launch):
    driver = launch("smollm2-135m")  # It is not installed here, so no model loads.
    listed = []
    driver.workspace.store.search("", listed.append)
    driver.until(lambda: listed)
    return driver


def close(app, *answers):
    """Each answer is a function that gives the button to press in the next dialog. Returns the dialogs' texts."""
    texts, waiting, timer = [], list(answers), QTimer(interval=5)

    def answer():
        if box := QApplication.activeModalWidget():
            texts.append(box.text())
            (box.button(waiting.pop(0)()) if waiting else box.buttons()[-1]).click()

    timer.timeout.connect(answer)
    timer.start()
    app.window.close()
    timer.stop()
    return texts


def saved_drafts():
    with Archive() as archive:
        return [archive.load(chat.id).draft for chat in archive.search()]


def test_a_failure_of_the_very_last_write_is_reported_and_can_be_tried_again(app, disk):
    def free_space():
        disk.fault = None
        return Button.Retry

    disk.fault = "full"
    app.session.closing.connect(lambda: app.session.set_draft(DRAFT, ()))
    texts = close(app, lambda: Button.Retry, free_space)
    assert ["the disk is full" in text for text in texts] == [True, True]
    assert saved_drafts() == [DRAFT]


def test_the_last_write_can_be_given_up(app, disk):
    disk.fault = "full"
    app.session.closing.connect(lambda: app.session.set_draft(DRAFT, ()))
    assert len(close(app, lambda: Button.Discard)) == 1
    assert saved_drafts() == []


def test_a_known_failure_can_cancel_the_closing_and_is_asked_about_only_once(app, disk):
    disk.fault = "full"
    app.session.set_draft(DRAFT, ())
    app.until(lambda: app.workspace.store.unsaved)
    assert len(close(app, lambda: Button.Cancel)) == 1
    assert app.window.isVisible()
    assert len(close(app, lambda: Button.Discard)) == 1
    assert not app.window.isVisible()


def test_a_read_only_folder_is_not_taken_for_a_full_disk(app, disk):
    disk.fault = "read-only"
    app.session.set_draft(DRAFT, ())
    app.until(lambda: app.workspace.store.unsaved)
    [text] = close(app, lambda: Button.Discard)
    assert "Check its permissions" in text and "space" not in text


def test_a_failure_of_the_last_write_of_the_settings_is_reported(app, home):
    app.workspace.background.wait_for(lambda: None)
    (home / "settings.json").unlink(missing_ok=True)
    (home / "settings.json").mkdir()
    [text] = close(app, lambda: Button.Ok)
    assert "The settings could not be saved" in text and "Is a directory" in text


def test_an_export_that_fails_while_the_window_closes_is_reported(app, tmp_path, monkeypatch):
    store, closing = app.workspace.store, threading.Event()
    background, finish = store._background, store._background.close
    background.ask(closing.wait)
    monkeypatch.setattr(background, "close", lambda: (closing.set(), finish()))
    store.export_file(chat_of("Hello"), tmp_path / "absent" / "chat.md", pytest.fail)
    [text] = close(app, lambda: Button.Ok)
    assert "Cannot write" in text and "chat.md" in text
