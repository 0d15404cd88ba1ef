"""Getting the model in the window, and what happens when that fails."""

import os
import re
import shutil
import subprocess
import sys

from tests.mock_hub import MockHub
from tokenglass.cli.inputs import window_model
from tokenglass.cli.parser import parse
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import make_window

MODEL = "smollm2-135m"


def test_a_newcomer_is_offered_granite_with_its_size_and_licence_and_nothing_is_fetched(launch, checkpoint):
    with MockHub(checkpoint) as hub:
        app = launch(window_model(parse([])).source.name)
        app.send("Hello?")
    setup = app.pane.welcome.setup
    assert (setup.title.text(), setup.start.isVisible()) == ("Granite 4.0 350M", True)
    assert "679 MiB download · Apache-2.0 licence" in setup.terms.text()
    assert "tiny and is often wrong" in app.pane.welcome.caution.text()
    assert ("not ready" in app.notice, app.box.toPlainText(), hub.requests) == (True, "Hello?", [])


def test_a_download_can_fail_be_cancelled_and_then_succeed_and_later_launches_stay_offline(launch, checkpoint):
    with MockHub(checkpoint, fail=404) as hub:
        app = launch(MODEL)
        setup = app.pane.welcome.setup
        app.click(setup.start)
        app.until(setup.problem.isVisible)
        assert "404" in setup.problem.text()

        hub.fail, hub.stall = None, True
        app.click(setup.start)
        app.until(lambda: hub.stalled.is_set() and 400 < setup.bar.value() < 700)
        assert re.fullmatch(r"Downloading 1\d\d MiB of 25\d MiB…", setup.status.text())
        app.click(setup.cancel)
        app.until(setup.start.isVisible)
        assert (setup.problem.isVisible(), store.installed()) == (False, [])

        hub.resume()
        app.click(setup.start)
        app.until(lambda: "Converting" in setup.status.text())
        app.until(lambda: app.host.state == "ready")
        assert app.pane.header.status.text() == "SmolLM2 135M · 8-bit · CPU"
        app.window.close()

        hub.requests.clear()
        app = launch(MODEL)
        app.configure(max_tokens=4)
        assert app.ask("Hi").text
        assert hub.requests == []


def test_a_damaged_model_is_named_and_can_be_downloaded_again(launch, int8_folder):
    folder = store.location(resolve(MODEL), "int8")
    shutil.copytree(int8_folder, folder)
    os.truncate(folder / "model.onnx.data", 1000)
    setup = launch(MODEL).pane.welcome.setup
    assert "damaged: model.onnx.data has 1,000 bytes" in setup.problem.text()
    assert setup.start.text() == "Download again"


def test_closing_during_a_stalled_download_leaves_no_model(launch, checkpoint):
    with MockHub(checkpoint, stall=True) as hub:
        app = launch(MODEL)
        app.click(app.pane.welcome.setup.start)
        app.until(hub.stalled.is_set)
        assert app.window.close()
    assert store.installed() == []


def test_closing_while_the_model_loads_ends_cleanly(launch, int8_folder):
    window = make_window(ModelChoice(resolve(str(int8_folder))))
    window.show()
    window.workspace.session.send("Sent before the model is ready")
    assert window.workspace.host.state == "loading"
    assert window.close()
    assert window.workspace.session.run is None
    window.deleteLater()


def test_a_second_launch_leaves_at_once_and_the_first_exits_cleanly(int8_folder, home, qtbot):
    command = [sys.executable, "-m", "tokenglass", "--model", int8_folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        try:
            log = home / "logs" / "tokenglass.log"
            qtbot.waitUntil(lambda: log.exists() and b"Model: " in log.read_bytes(), timeout=60_000)
            assert subprocess.run(command, timeout=60).returncode == 0
            assert first.poll() is None
        finally:
            first.terminate()
        assert "Traceback" not in first.communicate(timeout=60)[1]
    assert first.returncode == 0


def test_deleting_a_blank_chat_does_not_claim_to_have_deleted_one(launch):
    app = launch("smollm2-360m")
    app.window.delete_chat()
    assert ("nothing to delete" in app.notice, app.window.sidebar.notice.isVisible()) == (True, False)
