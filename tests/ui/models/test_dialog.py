"""The model manager's window."""

import shutil
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QWidget

from tests.mock_hub import MockHub
from tests.ui.models.driving import drop, enter, manager, offered, rows
from tokenglass.cli.inputs import window_model
from tokenglass.cli.parser import parse
from tokenglass.engine.devices import Device
from tokenglass.library import catalogue, store
from tokenglass.library.source import resolve
from tokenglass.model.loading import load_model
from tokenglass.progress import unreported
from tokenglass.ui.state import library

Key = Qt.Key


def test_the_catalogue_can_be_read_by_keyboard_from_the_first_launch_and_nothing_is_fetched(launch, checkpoints):
    with MockHub(checkpoints / "first") as hub:
        app = launch("smollm2-360m")
        others = app.window.models_button.button.click, app.pane.header.models.manage.trigger
        for way_in in (partial(app.click, app.pane.welcome.setup.other), *others):
            way_in()
            assert app.window._models.isVisible()
            app.window._models.reject()
        dialog, page, details = manager(app)
        facts = {name: fact.text() for name, fact in details.facts.items() if fact.isVisible()}
        assert (details.title.text(), facts["Download"], facts["Licence"]) == ("SmolLM2 360M", "692 MiB", "Apache-2.0")
        assert (facts["Memory"].endswith("Fits this computer"), "Untested" in facts) == (True, False)
        assert [card.radio.text() for card in details.precisions.cards.values()] == ["8-bit", "4-bit", "fp32"]
        for key in (Key.Key_End, Key.Key_Return) * 2:  # The first pair opens the fold.
            app.qtbot.keyClick(page.list, key)
        assert not details.listing.entry.tried
        assert "Not run with its real weights" in details.facts["Untested"].text()
        assert (hub.requests, app.host.installs.running) == ([], {})
    page.list.setFocus()
    stops = []
    for _ in range(5):
        dialog.focusNextChild()
        stops.append(dialog.focusWidget())
    assert stops == [
        page.hub_id,
        page.add_folder,
        page.add_file,
        details.precisions.cards["int4"].radio,
        details.action,
    ]
    details.precisions.cards["int4"].radio.setFocus()
    app.qtbot.keyClick(dialog.focusWidget(), Key.Key_Up)
    assert details.precision == "int8"
    for widget in dialog.findChildren(QWidget):
        if widget.isVisible() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            assert widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text()), widget


def test_a_hub_model_downloads_beside_the_chat_resumes_is_used_and_is_removed(app, checkpoints, home):
    dialog, page, details = manager(app)
    with MockHub(checkpoints / "second", stall=True) as hub:
        enter(app, page, "someone/Wide")
        app.click(details.precisions.cards["fp32"])
        app.click(offered(app, details, "Download"))
        app.until(lambda: hub.stalled.is_set() and details.bar.value() > 300)
        assert details.status.text().startswith("Downloading") and rows(page)["Wide"].badge.endswith("%")
        assert app.window.models_button.status.text() == "Installing Wide"
        assert len(app.ask("Hi").reply.ids) == 4

        app.click(details.cancel)
        hub.resume()
        app.click(offered(app, details, "Resume download"))
        use = offered(app, details, "Use this model")
    assert (hub.starts.count(0), app.host.model.info.title) == (1, "first")
    app.click(use)
    app.until(lambda: details.action.text() == "In use")
    assert app.pane.header.status.text() == "Wide · fp32 · CPU"
    size = sum(file.stat().st_size for file in home.glob("models/*/*"))
    assert dialog.disk.text().startswith(f"Models use {size / 2**20:.0f} MiB of disk")

    app.click(details.remove)
    app.click(details.keep)
    assert store.installed()
    app.click(details.remove)
    app.click(details.confirm)
    app.until(lambda: app.host.state == "missing")
    assert (store.installed(), len(app.path), app.workspace.preferences.model) == ([], 2, None)
    assert app.host.choice.source.name == catalogue.recommended_name()
    assert dialog.notice.text.text() == f"Removed Wide, which freed {size / 2**20:.0f} MiB."


def test_a_gated_model_an_unknown_one_and_no_network_each_get_their_own_message(app, checkpoints):
    _, page, details = manager(app)
    model = app.host.model
    enter(app, page, "someone/tiny")

    def problem():
        app.click(offered(app, details, "Download"))
        app.until(details.problem.isVisible)
        return details.problem.text()

    with MockHub(checkpoints / "first", status=403, error_code="GatedRepo") as hub:
        assert "is gated" in problem()
        hub.status, hub.error_code = 401, "RepoNotFound"
        assert "no public model of that name" in problem()
        hub.refuse()
        assert "no connection to huggingface.co" in problem()
    assert app.host.model is model


def test_with_no_model_loaded_the_first_to_arrive_is_used_and_a_waiting_one_can_be_cancelled(launch, checkpoints):
    app = launch("smollm2-360m", threads=1)
    _, page, details = manager(app)
    with MockHub(checkpoints / "first", stall=True) as hub:
        for name in ("someone/one", "someone/two"):
            enter(app, page, name)
            app.click(offered(app, details, "Download"))
        assert details.status.text() == "Waiting for its turn…"
        app.click(details.cancel)
        assert list(app.host.installs.running) == ["someone/one"]
        hub.resume()
        app.until(lambda: app.host.state == "ready")
    assert [manifest.name for _, manifest in store.installed()] == [app.host.model.info.name] == ["someone/one"]


def test_a_folder_is_added_by_a_drop_anywhere_or_by_the_dialog(app, converted, tmp_path):
    def choose(folder):
        dialog.choose_folder()
        chooser = dialog.findChild(QFileDialog)
        chooser.selectFile(str(folder))
        chooser.accept()

    dialog, _, details = manager(app)
    drops = [partial(drop, widget) for widget in (app.window, app.box.viewport(), dialog)]
    for number, add in enumerate([*drops, choose]):
        folder = shutil.copytree(converted["second"], tmp_path / str(number))
        add(folder)
        app.until(lambda folder=folder: details.listing.name == str(folder))
        assert (details.title.text(), details.action.text()) == ("second", "Use this model")
    assert app.session.conversation.draft_attachments == ()


def test_an_added_folder_is_remembered_converted_and_removed_without_being_touched(launch, checkpoints, tmp_path):
    own = shutil.copytree(checkpoints / "first", tmp_path / "R&D <b>model")
    files = sorted(own.iterdir())
    app = launch("smollm2-360m", threads=1)
    enter(app, manager(app)[1], str(own))
    app.window.close()

    app = launch("smollm2-360m", threads=1)
    _, page, details = manager(app)
    page.select(str(own))
    app.click(offered(app, details, "Convert"))
    app.until(lambda: details.action.text() == "In use")
    app.click(details.remove)
    assert "Your own folder is not touched" in details.question.text()
    app.click(details.confirm)
    app.until(lambda: own.name not in rows(page))
    assert (store.installed(), sorted(own.iterdir())) == ([], files)


def test_a_dropped_file_or_folder_that_is_no_model_is_refused_and_not_listed(app, tmp_path):
    (tmp_path / "model.gguf").write_bytes(b"GGUF" + bytes(100))
    (tmp_path / "empty").mkdir()
    dialog, page, _ = manager(app)
    before = list(rows(page))
    for name, cause in (("model.gguf", "GGUF"), ("empty", "safetensors")):
        drop(app.window, tmp_path / name)
        app.until(lambda cause=cause: cause in dialog.notice.text.text())
    app.workspace.library.refresh()
    app.settle()
    assert (list(rows(page)), app.host.state) == (before, "ready")


def test_the_device_picker_gives_reasons_and_keeps_the_device_that_works(app, monkeypatch):
    listed = [Device("cpu", "CPU", True), Device("webgpu", "WebGPU", False, "No GPU."), Device("cuda:7", "Gone", True)]
    monkeypatch.setattr(library, "list_devices", lambda: listed)
    dialog = app.window.models()
    dialog.show_devices()
    page, cards = dialog.devices, dialog.devices.options.cards
    app.until(lambda: len(cards) == 4)
    assert (page.title.text(), cards["cpu"].aside.text()) == ("Running on CPU", "In use")
    assert (cards["webgpu"].radio.isEnabled(), cards["webgpu"].about.text()) == (False, "No GPU.")

    app.click(cards["cuda:7"])
    app.click(page.action)
    app.until(lambda: page.problem.isVisible() and app.host.state == "ready")
    assert cards["cpu"].radio.isChecked()
    app.click(cards["auto"])
    app.click(page.action)
    app.until(lambda: app.host.state == "ready")
    assert (app.workspace.preferences.device, page.problem.isVisible()) == ("auto", False)


def test_a_context_length_applies_at_once_to_every_model_and_at_the_next_launch(launch, converted, int8_folder):
    app = launch(threads=1)
    dialog, whole = app.window.models(), app.host.model.info.context
    dialog.show_devices()
    page, limits = dialog.devices, dialog.devices.context.limits
    assert (limits.currentText(), page.action.isEnabled(), whole) == ("The model’s own", False, 8192)
    QTest.keyClick(limits, Key.Key_Down)
    app.click(page.action)
    app.until(lambda: app.host.state == "ready")
    assert (app.host.model.decoder.context, page.action.isEnabled()) == (1024, False)
    assert "now has 1,024 tokens, which take 22 MiB" in page.context.about.text()  # 30 layers of 2 * 192 values in fp16
    for folder, context in ((converted["first"], 512), (int8_folder, 1024)):
        app.host.switch(replace(app.host.choice, source=resolve(str(folder))))
        app.until(lambda: app.host.state == "ready")
        assert (app.host.model.folder, app.host.model.info.context) == (folder, context)
    app.window.close()

    choice = window_model(parse([]))
    assert load_model(choice, unreported).info.context == 1024
    assert load_model(window_model(parse(["--context", "2000"])), unreported).info.context == 2000
