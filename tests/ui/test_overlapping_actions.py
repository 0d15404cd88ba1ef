"""Actions that meet while the model or the disk is still busy with the first."""

import contextlib
import threading

import numpy as np
import pytest

from tests.local_server import send
from tests.short_tokenizer import SIZE, write_short_tokenizer
from tests.tiny_model import write_tiny_llama
from tokenglass.engine.sampler import Sampling
from tokenglass.model.changes import UNCHANGED, Changes
from tokenglass.storage.server_settings import ServerSettings


@pytest.fixture(scope="module")
def folder(checkpoint, tmp_path_factory, converted_apart):
    text = write_short_tokenizer(tmp_path_factory.mktemp("text"), checkpoint)
    tiny = write_tiny_llama(tmp_path_factory.mktemp("tiny"), text, tied=False, vocab_size=SIZE)
    return converted_apart(tiny, "fp32")


@pytest.fixture
def app(launch, folder):
    driver = launch(folder, threads=1, device="cpu")
    driver.configure(seed=1, max_tokens=4)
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


def test_a_message_that_waits_for_its_file_starts_no_reply_while_the_window_closes(app, tmp_path):
    """Nothing would stop that reply, and closing would wait for it: for ever, if replies are paused."""
    (path := tmp_path / "notes.txt").write_text("A few words.")
    chat, read = app.session.conversation, threading.Event()
    app.pane.composer.files.attach([path])
    app.send("Hi")
    app.host.documents.read(lambda report: read.set(), lambda outcome: None)
    read.wait()  # The file has been read, and the window has not heard.
    app.window.close()
    assert (chat.path(), chat.draft) == ([], "Hi")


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


def test_the_picture_of_a_paused_step_follows_a_change_to_the_model(app):
    picture, changes = app.window.picture, Changes.of(["0"])
    app.window.show_view("Model")
    app.session.set_pace(paused=True)
    app.send("Hi")
    app.until(lambda: picture.shot and picture.shot.subject.why == "paused")
    app.session.change_model(changes)
    app.until(lambda: app.selection.focus.changes == changes and app.session.run.waiting)
    assert picture.bar.subject().changes == changes
    app.until(lambda: picture.shot.subject.changes == changes)
    np.testing.assert_allclose(
        picture.shot.step.logits, app.session.run.logits[picture.shot.subject.position], atol=1e-4
    )


def test_the_odds_of_a_change_that_chose_no_token_are_not_shown_for_the_real_models(app):
    app.session.set_pace(paused=True)
    app.send("Hi")
    app.until(lambda: app.session.run.waiting)
    app.session.step()
    app.until(lambda: app.path[-1].reply.ids and app.session.run.waiting)
    node, position = app.path[-1], app.path[-1].reply.length
    real = app.session.run.logits[position]
    app.session.change_model(Changes.of(["0"]))
    app.until(lambda: node.reply.changes and app.session.run.waiting)
    app.session.stop()
    app.finish()
    app.session.change_model(UNCHANGED)
    app.session.set_pace(paused=False)
    app.configure(max_tokens=20)
    app.session.extend(node)
    assert app.finish() is node and position not in (node.reply.by_uncertainty()[0], node.reply.length - 1)
    app.selection.select(node, position)
    app.selection.set_sampling(Sampling(temperature=2))
    app.until(app.workspace.odds.distribution)
    top = app.workspace.odds.explain().odds.top
    np.testing.assert_allclose([one.logit for one in top], real[[one.id for one in top]], atol=1e-4)
