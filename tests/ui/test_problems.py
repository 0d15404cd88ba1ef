"""A problem's notice stays while its cause does, and no longer."""

import pytest

from tests.storage.samples import DATA, Disk
from tokenglass.server.listening import listen
from tokenglass.storage.preferences import load_preferences
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.ui.shell.transfer import import_paths


@pytest.fixture
def disk(monkeypatch):
    return Disk(monkeypatch)


@pytest.fixture
def app(disk, launch):
    return launch("smollm2-135m")  # It is not installed here, so no model loads.


def wait_for_chats(app):
    """Until the database has done all that it was asked."""
    answers = []
    app.workspace.store.load("none", answers.append)
    app.until(lambda: answers)


def test_a_full_disk_is_named_until_there_is_room(app, disk):
    wait_for_chats(app)
    disk.fault = "full"
    app.session.set_draft("word " * 20_000, ())
    app.until(lambda: "the disk is full" in app.notice)
    app.window.new_chat(False)
    assert "the disk is full" in app.notice
    disk.fault = None
    app.until(lambda: not app.notice)


def test_settings_that_cannot_be_saved_are_named_until_they_are(app, home):
    app.workspace.background.wait_for(lambda: None)
    (home / "settings.json").unlink(missing_ok=True)
    (home / "settings.json").mkdir(parents=True)
    app.workspace.set_default_system("Be brief.")
    app.until(lambda: "The settings could not be saved" in app.notice)
    (home / "settings.json").rmdir()
    app.until(lambda: not app.notice)
    assert load_preferences()[0].defaults.system == "Be brief."


def test_a_bad_import_is_named_beside_a_good_one_and_until_the_next(app, tmp_path):
    import_paths(app.workspace, [tmp_path / "missing.json", DATA / "chats-v1.json"])
    app.until(lambda: app.notice)
    wait_for_chats(app)
    assert app.notice.startswith("Imported 1 chat.") and "missing.json" in app.notice
    import_paths(app.workspace, [DATA / "chats-v1.json"])
    app.until(lambda: app.path)
    assert app.notice == ""


def test_a_bad_attachment_a_taken_port_and_a_bad_folder_are_forgotten_at_the_next_try(app, tmp_path):
    app.pane.composer.attach([tmp_path / "notes.txt"])
    app.until(lambda: "notes.txt" in app.notice)
    serving = app.workspace.serving
    serving.configure(False, ServerSettings(port=0))
    app.workspace.background.wait_for(lambda: None)
    app.settle()
    assert "notes.txt" in app.notice  # Only its own cause takes it away.
    (tmp_path / "notes.txt").write_text("Notes")
    app.pane.composer.attach([tmp_path / "notes.txt"])
    app.until(lambda: app.session.conversation.draft_attachments)
    assert app.notice == ""

    with listen(0) as taken:
        serving.configure(True, ServerSettings(port=taken.getsockname()[1]))
        app.until(lambda: "another program" in app.notice)
    serving.configure(True, ServerSettings(port=0))
    app.until(lambda: serving.url)
    assert app.notice == ""

    dialog = app.window.models()
    dialog.add(str(tmp_path))
    app.until(dialog.notice.isVisible)
    dialog.reject()
    assert app.window.models().notice.isHidden()
