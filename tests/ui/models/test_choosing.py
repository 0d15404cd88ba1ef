"""What the model manager offers: the catalogue, GGUF files, other programs' models, and a place for a token."""

import shutil
import threading
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog, QLineEdit

from tests.mock_hub import MockHub
from tests.other_programs import add_to_ollama, fingerprint, write_header
from tests.ui.models.driving import drop, enter, manager, offered, rows
from tokenglass.library import catalogue, found, hub_token, store
from tokenglass.library.source import resolve
from tokenglass.ui.shell.diagnostics import diagnostics

TOKEN = "hf_madeUpForTests"
TINY = "registry.ollama.ai/library/tiny/1b"


def click_row(app, page, title):
    place = list(rows(page)).index(title)
    page.list.scrollToItem(page.list.item(place))
    app.click(page.list.viewport(), page.list.visualItemRect(page.list.item(place)).center())


def gate(token):
    return None if token == TOKEN else (401, "GatedRepo", 'User Access Token "old" is expired' if token else "Log in")


def test_the_catalogue_leads_with_what_has_been_run_and_folds_the_rest_away(app):
    _, page, details = manager(app)
    tried, untested = ([entry for entry in catalogue.entries() if entry.tried == wanted] for wanted in (True, False))
    fold = f"Untested ({len(untested)})"
    assert list(rows(page))[2:] == ["To download", *(entry.title for entry in tried), fold]
    assert [title for title, row in rows(page).items() if row.badge == "Recommended"] == ["Granite 4.0 350M"]
    for entry in tried:
        click_row(app, page, entry.title)
        assert rows(page)[entry.title].summary == details.about.text().splitlines()[0] == entry.good_for
        assert (details.facts["Context"].text(), details.precision) == (f"{entry.context:,} tokens", entry.precision)
        assert details.precisions.cards[entry.precision].about.text().startswith("Recommended")
        for precision, measured in entry.fidelity.items():
            assert f"{measured.kl:.2g} nats" in details.precisions.cards[precision].about.text()
        assert not details.token.isVisible()
    click_row(app, page, fold)
    assert list(rows(page))[-len(untested) :] == [entry.title for entry in untested]
    click_row(app, page, "Gemma 3 1B")
    assert details.token.isVisible()
    click_row(app, page, fold)
    assert list(rows(page))[-2:] == [fold, "Gemma 3 1B"]


def test_one_click_converts_ollamas_model_and_switches_to_it_and_removing_it_spares_ollamas(app, gguf, user_home):
    add_to_ollama(user_home / ".ollama" / "models", TINY, model=gguf)
    write_header(user_home / ".lmstudio/models/a/b/Snake.gguf", "mamba", {"mamba.block_count": 1})
    before, fold = fingerprint(user_home), "Found, but cannot be opened (1)"
    _, page, details = manager(app)
    app.until(lambda: fold in rows(page))
    assert list(rows(page))[2:5] == ["In Ollama", "tiny:1b", fold]
    click_row(app, page, fold)
    click_row(app, page, "Snake")
    assert details.about.text().startswith("This file holds a model of the architecture 'mamba'")
    assert not details.action.isVisible()

    click_row(app, page, "tiny:1b")
    app.click(offered(app, details, "Convert and use"))
    app.until(lambda: details.action.text() == "In use")
    assert (app.host.model.info.title, "In Ollama" in rows(page)) == ("tiny:1b", False)
    assert app.ask("Hi").reply.ids
    app.click(details.remove)
    assert "What is in Ollama is not touched" in details.question.text()
    app.click(details.confirm)
    app.until(lambda: "In Ollama" in rows(page) and not store.installed())
    offered(app, details, "Convert and use")
    assert fingerprint(user_home) == before


def test_other_programs_folders_are_searched_only_for_the_manager_and_not_in_the_windows_thread(app, monkeypatch):
    threads, library = [], app.workspace.library
    monkeypatch.setattr(found, "places", lambda: threads.append(threading.current_thread()) or [])
    library.refresh()
    app.until(lambda: library.contents)
    assert threads == []
    manager(app)
    app.until(lambda: threads)
    assert threading.main_thread() not in threads


def test_a_model_that_is_chosen_during_a_conversion_is_not_displaced_by_it(app, gguf, converted, checkpoints):
    _, page, details = manager(app)
    with MockHub(checkpoints / "first", stall=True) as hub:  # The conversion waits for its turn behind this download.
        for name, action in (("someone/slow", "Download"), (str(gguf), "Convert and use")):
            enter(app, page, name)
            app.click(offered(app, details, action))
        enter(app, page, str(converted["second"]))
        app.click(offered(app, details, "Use this model"))
        app.until(lambda: app.host.state == "ready")
        hub.resume()
        app.until(lambda: not app.host.installs.running and app.host.state == "ready")
    assert (app.host.model.info.title, len(store.installed())) == ("second", 2)


def test_a_gguf_file_opens_by_button_menu_or_drop_and_says_whose_numbers_it_shows(app, gguf, tmp_path):
    def choose(way_in, file):
        way_in()
        (chooser,) = (each for each in dialog.findChildren(QFileDialog) if each.isVisible())
        chooser.selectFile(str(file))
        chooser.accept()

    dialog, page, details = manager(app)
    menu = next(action for action in app.window.findChildren(QAction) if "GGUF" in action.text())
    ways = {"button.gguf": partial(choose, page.add_file.click), "menu.gguf": partial(choose, menu.trigger)}
    ways |= {"a.gguf": partial(drop, dialog), "b.GGUF": partial(drop, app.window), "blob": partial(drop, app.window)}
    for name, add in ways.items():
        add(file := shutil.copyfile(gguf, tmp_path / name))
        app.until(lambda file=file: details.listing.name == str(file) and details.about.isVisible())
        assert "this file's rounded weights (Q8_0" in details.about.text()
    said = {precision: card.about.text() for precision, card in details.precisions.cards.items()}
    assert "adds no rounding" in said["fp32"]
    assert "adds rounding of its own" in said["int8"]
    app.click(offered(app, details, "Convert and use"))
    app.until(lambda: details.action.text() == "In use")
    assert (app.host.choice.source.gguf, "rounded weights" in details.about.text()) == (file, True)


def test_the_default_model_takes_a_removed_ones_place_if_it_is_installed(app, converted):
    default = resolve(catalogue.default_name())
    shutil.copytree(converted["second"], store.location(default, "int8"))
    _, page, details = manager(app)
    enter(app, page, str(converted["first"]))
    app.until(details.remove.isVisible)
    app.click(details.remove)
    app.click(details.confirm)
    app.until(lambda: app.host.state == "ready")
    assert app.host.choice.source == default


def test_a_refusal_brings_a_masked_field_whose_token_is_saved_used_and_forgotten(app, checkpoints):
    _, page, details = manager(app)
    field = details.token
    with MockHub(checkpoints / "second") as hub:
        hub.gate = gate
        enter(app, page, "someone/gated")
        assert not field.isVisible()
        app.click(offered(app, details, "Download"))
        app.until(field.isVisible)
        assert field.box.echoMode() == QLineEdit.EchoMode.Password
        for typed, said, where in (
            ("my password", "not an access", field.note),
            ("hf_old", "expired", details.problem),
        ):
            field.box.setText(typed)
            app.click(offered(app, details, "Download"))
            app.until(lambda said=said, where=where: said in where.text() and field.isVisible())
        app.until(field.forget.isVisible)
        app.click(field.forget)
        app.until(field.forget.isHidden)
        assert hub_token.saved() is None
        field.box.setText(TOKEN)
        app.click(details.action)
        offered(app, details, "Use this model")
        assert (hub_token.saved(), field.isVisible(), field.box.text()) == (TOKEN, False, "")
    assert TOKEN not in diagnostics(app.host)


def test_the_first_launchs_card_shows_a_wait_that_can_be_cancelled_and_takes_a_token(launch, checkpoints):
    with MockHub(checkpoints / "first") as hub:
        hub.limits, hub.gate = [("", 429, {"Retry-After": "300"})], gate
        app = launch("someone/gated", threads=1)
        card = app.pane.welcome.setup
        app.click(card.start)
        app.until(lambda: card.status.text() == "Too many requests for the Hub. Retrying in 5 minutes…")
        app.click(card.cancel)
        app.until(card.start.isVisible)
        assert not card.token.isVisible()
        app.click(card.start)
        app.until(card.token.isVisible)
        app.qtbot.keyClicks(card.token.box, TOKEN + "\r")
        app.until(lambda: app.host.state == "ready")
