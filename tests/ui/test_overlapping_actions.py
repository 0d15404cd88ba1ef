"""Orders of actions in which random use has found a fault."""

import contextlib
import threading

import pytest

from tests.local_server import send
from tests.ui.random_use.models import write_models
from tokenglass.engine.sampler import Sampling
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.storage.server_settings import ServerSettings


@pytest.fixture(scope="module")
def folders(checkpoint, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENGLASS_HOME", str(tmp_path_factory.mktemp("home")))
        tiny = write_models(tmp_path_factory.mktemp("tiny"), checkpoint)
        return [store.install(resolve(str(folder)), "fp32", unreported) for folder in tiny[:2]]


@pytest.fixture
def app(launch, folders):
    driver = launch(folders[0], threads=1, device="cpu")
    driver.configure(seed=1, max_tokens=4, think=False)
    return driver


@contextlib.contextmanager
def held(submit):
    """Keeps a thread busy. `submit` gives it a job."""
    released = threading.Event()
    submit(released.wait)
    try:
        yield
    finally:
        released.set()


def test_a_message_is_not_lost_under_one_that_is_deleted_as_it_is_accepted(app):
    reply = app.ask("Hi")
    app.send("And then?")
    app.host.worker.wait_for(lambda: None)  # The model has accepted it, and the window has not heard.
    app.card(reply).delete.trigger()
    app.finish()
    assert [node.text for node in app.path] == ["Hi"] and not reply.children
    assert app.box.text() == "And then?"


def test_a_file_reaches_a_chat_that_was_left_and_opened_again_while_it_was_read(app, tmp_path):
    (path := tmp_path / "notes.txt").write_text("A few words.")
    app.ask("Hi")
    chat_id, files = app.session.conversation.id, app.pane.composer.files
    with held(lambda job: app.host.documents.read(lambda report: job(), lambda outcome: None)):
        files.attach([path])
        app.window.new_chat(False)
        app.session.open(chat_id)
        app.until(lambda: app.session.conversation.id == chat_id)
        assert files.reading
    app.until(lambda: not files.reading)
    assert [file.name for file in files.rows] == ["notes.txt"]


def test_a_slider_that_is_moved_over_a_waiting_request_does_not_change_its_reply(app):
    server = app.workspace.serving
    server.configure(True, ServerSettings(port=0))
    app.until(lambda: server.url)
    with held(app.host.worker.submit):
        connection = send(server.url, "completions", {"prompt": "Hi", "temperature": 0})
        app.until(lambda: server.exchanges)
        server.open(server.exchanges[0])
        app.selection.set_sampling(Sampling(temperature=2))
    with connection:
        app.until(lambda: app.path[-1].reply and app.path[-1].reply.ending)
    assert {record.odds.sampling.temperature for record in app.path[-1].reply.records} == {0}
