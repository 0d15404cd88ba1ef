"""The server in the window, and a chat's schema."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from PySide6.QtGui import QGuiApplication

from tests.local_server import post, send, user
from tokenglass.engine.constraints import Constraints
from tokenglass.engine.sampler import Sampling
from tokenglass.server.listening import listen
from tokenglass.storage.archive import Archive
from tokenglass.storage.preferences import load_preferences
from tokenglass.storage.server_settings import ServerSettings
from tokenglass.ui.pane.constraints_dialog import ConstraintsDialog
from tokenglass.ui.requests.details import RequestDetails

COUNTING = {"prompt": "1, 2, 3,", "max_tokens": 8000, "temperature": 0, "stream": True}


def serving(app):
    app.workspace.serving.configure(True, ServerSettings(port=0))
    app.until(lambda: app.workspace.serving.url)
    return app.workspace.serving


def request(app, body, route="chat/completions"):
    server = app.workspace.serving
    count = len(server.exchanges)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(post, server.url, route, body, user_agent="Probe/1")
        app.until(lambda: len(server.exchanges) > count and server.exchanges[-1].seconds)
    app.qtbot.wait(150)  # The list hears of it with the next batch.
    return response.result()


def click_request(app, place):
    rows = app.window.requests.list
    app.until(lambda: rows.count() > place)
    app.click(rows.viewport(), rows.visualItemRect(rows.item(place)).center())


def test_the_switch_starts_and_stops_the_server_and_names_a_port_in_use(app):
    section, server = app.window.settings().server, app.workspace.serving
    assert not (section.switch.isChecked() or server.url or app.window.requests.isVisible())
    with listen(0) as taken:
        port = taken.getsockname()[1]
        section.port.setText(str(port))
        section.switch.click()
        app.until(lambda: f"port {port}, because another program" in section.problem.text())
    section.key.setText("s3cret")
    section.key.editingFinished.emit()
    app.until(lambda: server.url)
    app.click(section.copy_example)
    command = shlex.split(QGuiApplication.clipboard().text())
    assert command[1] == f"http://127.0.0.1:{port}/v1/chat/completions" and "s3cret" not in str(command)
    body, url = json.loads(command[-1]) | {"max_tokens": 1}, server.url
    assert post(url, "chat/completions", body, authorization="Bearer s3cret").is_success
    assert section.address.text() == url and app.window.requests.isVisible() and not section.problem.isVisible()
    section.switch.click()
    app.until(lambda: not server.url)
    with pytest.raises(httpx2.ConnectError):
        post(url, "chat/completions", body)
    app.window.close()
    assert (load_preferences()[0].serving, load_preferences()[0].server) == (False, ServerSettings(port, "s3cret"))


def test_a_request_opens_as_a_chat_with_its_panels_and_can_be_saved(app):
    own = app.ask("Name a colour.")
    app.selection.select(own, own.reply.length - 1)
    server, bar, cached = serving(app), app.pane.request, app.host.model.decoder.ids
    body = {"messages": [{"role": "system", "content": "It is Monday."}, *user("Hi")], "max_tokens": 5, "seed": 1}
    request(app, body)
    body["messages"][0]["content"] = "It is Friday."
    answer = request(app, body | {"logprobs": True}).json()["choices"][0]
    assert app.path[-1] is own and app.selection.selected.node is own and app.host.model.decoder.ids == cached

    click_request(app, 0)
    assert [node.text for node in app.path] == ["Hi", answer["message"]["content"]]
    assert bar.isVisible() and not app.pane.composer.isVisible() and bar.summary.text().startswith("Probe/1")
    assert [line.text()[:16] for line in bar.cache] == ["5 tokens matched", "Cache: « Monday.", "Prompt: « Friday"]
    app.click(bar.parting)
    reply = app.path[-1].reply
    assert reply.piece_at(app.selection.selected.position) == b" Friday" and reply.begun.reused == 5
    app.selection.select(app.path[-1], len(reply.prompt.ids))
    app.until(lambda: any(row.chosen for row in app.bars()))
    assert next(row for row in app.bars() if row.chosen).candidate.piece == bytes(
        answer["logprobs"]["content"][0]["bytes"]
    )
    app.window.show_view("Sources")
    app.window.sources.explain_focus()
    app.until(lambda: app.window.sources.ranking.isVisible())

    app.click(bar.curl)
    assert json.loads(shlex.split(QGuiApplication.clipboard().text())[-1]) == body | {"logprobs": True}
    app.click(bar.details)
    details = bar.findChild(RequestDetails)
    details.tabs.choose(1)
    assert json.loads(details.text.text())["choices"] == [answer]
    details.accept()
    app.click(bar.fork)
    assert app.pane.composer.isVisible() and not bar.isVisible() and app.ask("Go on.").reply.ids
    assert len(server.exchanges[-1].conversation.path()) == 2

    assert request(app, {"messages": user("<b>Hi</b>"), "audio": {}}).status_code == 400
    click_request(app, 0)
    assert "audio" in app.window.requests.findChild(RequestDetails).problem.text()
    app.window.close()
    with Archive() as archive:
        assert sorted(chat.messages for chat in archive.search("")) == [2, 4]


def test_the_person_at_the_window_goes_first_and_a_request_streams_into_view(app):
    server = serving(app)
    with send(server.url, "completions", COUNTING) as connection:
        click_request(app, 0)
        app.until(lambda: app.path[-1].reply and len(app.path[-1].reply.ids) > 3)
        theirs = app.path[-1]
        assert app.card(theirs).summary.text().startswith("Writing token") and app.session.run is None
        app.window.new_chat(False)
        app.configure(max_tokens=24, sampling=Sampling(0))
        counts = []
        app.session.advanced.connect(lambda node: node is not theirs and counts.append(len(theirs.reply.ids)))
        assert len(app.ask("Tell me a long story.").reply.ids) == 24
        assert counts[0] == counts[-2] and not theirs.reply.ending
        # A paused reply leaves the model to others.
        app.session.set_pace(paused=True)
        app.send("And then?")
        app.until(lambda: app.session.run.waiting)
        before = len(theirs.reply.ids)
        app.until(lambda: len(theirs.reply.ids) > before + 3)
        assert ("1, 2, 3," + theirs.text).startswith(", ".join(map(str, range(1, 7))))
        app.host.switch(app.host.choice)
        app.until(lambda: server.exchanges[0].seconds)
        assert b"The model was changed" in connection.makefile("rb").read()
    assert request(app, {"messages": user("Hi"), "max_tokens": 1}).is_success


def test_a_chats_schema_constrains_its_replies_and_the_panel_shows_what_it_took(app):
    app.pane.edit_constraints()
    dialog = app.pane.findChild(ConstraintsDialog)
    dialog.schema.setPlainText('{"type": "array", "uniqueItems": true}')
    app.click(dialog.apply)
    app.until(lambda: "uniqueItems" in dialog.problem.text())
    dialog.schema.setPlainText('{"enum": ["red", "green", "blue"]}')
    dialog.stop.setPlainText("\\n\\n\nnever")
    app.click(dialog.apply)
    app.until(lambda: app.session.conversation.settings.constraints)
    assert app.session.conversation.settings.constraints.stop == ("\n\n", "never")
    node = app.ask("Name a colour.")
    assert json.loads(node.text) in ("red", "green", "blue") and app.pane.composer.constraints.isVisible()

    first, record = len(node.reply.prompt.ids), node.reply.records[0]
    app.selection.select(node, first)
    app.settle()
    leader = app.bars()[0]
    assert leader.ruled_out and leader.p_model > 0 == leader.p_sampled
    assert f"ruled out {record.odds.ruled_out.count:,} tokens" in app.window.next_token.schema.text()
    app.selection.set_sampling(Sampling(2, 1))  # The sliders reproduce the schema's stage.
    app.until(app.workspace.odds.distribution)
    reshaped = app.workspace.odds.explain().odds
    assert (reshaped.ruled_out, reshaped.cut) == (record.odds.ruled_out, "schema")

    app.selection.overrule((leader.candidate.id,))
    assert "broke the schema" in app.card(app.finish()).notes.text()
    app.window.new_chat(False)
    assert not app.session.conversation.settings.constraints and not app.pane.composer.constraints.isVisible()


def test_continuing_a_reply_neither_loses_nor_repeats_text_that_waited_for_a_stop_string(app):
    app.window.new_chat(True)
    app.configure(sampling=Sampling(0), max_tokens=6, constraints=Constraints(stop=("5, 7", "8")))
    cut = app.ask("1, 2, 3,")
    assert cut.text == " 4, 5,"
    app.configure(max_tokens=20)
    app.session.branch(cut, 5, (), None)
    assert app.finish().text == " 4, 5, 6, 7, "
    app.session.show_branch(cut)
    app.session.extend(cut)
    assert app.finish().text == " 4, 5, 6, 7, " and cut.reply.ending.reason == "stop"
