"""Thinking, loops, a model's own sampler settings, and choosing among the installed models."""

import re
import shutil

import pytest

from tests.scripted_model import THINKING, write_scripted
from tokenglass.cli.inputs import window_model
from tokenglass.cli.parser import parse
from tokenglass.engine.sampler import Sampling
from tokenglass.files import read_json
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import write_export
from tokenglass.storage.importing import parse_import
from tokenglass.storage.preferences import Preferences, save_preferences
from tokenglass.ui.comparison.dialog import CompareDialog
from tokenglass.ui.panels.sampler import OWN

OWN_SETTINGS = Sampling(0.6, 0.95, 20)


def installed(folder):
    store.install(resolve(str(folder)), "int8", unreported)
    return folder


@pytest.fixture
def thinker(checkpoint, tmp_path):
    script, advice = "\nI see</think> the end<|im_end|>", {"temperature": 0.6, "top_p": 0.95, "top_k": 20}
    return installed(write_scripted(tmp_path / "Thinker", checkpoint, script, THINKING, **advice))


@pytest.fixture
def looper(checkpoint, tmp_path):
    return installed(write_scripted(tmp_path / "Looper & co", checkpoint, "\nThe old man.\n"))


def choose(app, menu, title):
    menu.popup(app.window.pos())
    app.until(lambda: len(menu.models) == 2)
    action = next(action for action in menu.models if action.text().startswith(title))
    menu.hide()
    action.trigger()
    app.until(lambda: app.host.state == "ready")


def test_reasoning_is_folded_with_its_time_and_tokens_and_can_be_questioned(launch, thinker, tmp_path):
    app = launch(thinker)
    assert app.pane.composer.think.isVisible() and app.pane.composer.think.isChecked()
    app.session.step()
    app.send("Hi")
    app.until(lambda: app.session.run and app.session.run.waiting)
    app.session.step()
    node = app.path[-1]
    app.until(lambda: app.card(node).text.toPlainText() == "Thinking… · 1 token")
    app.session.set_pace(paused=False)
    app.finish()
    assert re.fullmatch(r"Reasoning · \d+\.\d s · 2 tokens\nthe end", app.card(node).text.toPlainText())
    app.selection.select_character(node, 3)
    app.settle()
    assert "I see" in app.card(node).text.toPlainText() and app.bars()[0].candidate.piece == b" see"

    chat = app.session.conversation
    write_export(chat, tmp_path / "chat.json")
    app.window.close()
    with Archive() as archive:
        for again in (archive.load(chat.id), parse_import(read_json(tmp_path / "chat.json"), "chat.json")):
            assert again.path()[-1].reply.reasoning_seconds == node.reply.reasoning_seconds > 0


def test_a_reply_that_is_cut_in_its_reasoning_is_not_said_to_be_thinking(launch, thinker):
    app = launch(thinker)
    app.configure(max_tokens=2)
    assert app.card(app.ask("Hi")).text.toPlainText().startswith("Unfinished reasoning · ")


def test_at_the_largest_zoom_the_switch_and_the_fifth_preset_cut_no_words(launch, thinker):
    app = launch(thinker)
    app.selection.select_character(app.ask("Hi"), 3)
    app.workspace.theme.choose("light", 2)
    app.settle()
    composer, sampler = app.pane.composer, app.window.sampler
    for button in (composer.system, composer.think, sampler.end_preview, *sampler.presets.values()):
        assert button.isVisible() and button.width() >= button.fontMetrics().horizontalAdvance(button.text())


def test_the_switch_turns_thinking_off_and_is_there_only_if_the_template_has_one(launch, thinker, looper):
    app = launch(thinker)
    app.click(app.pane.composer.think)
    assert app.ask("Hi").reply.prompt.text.endswith("assistant\n") and not app.pane.composer.think.isChecked()
    choose(app, app.pane.header.models, "Looper")
    assert not app.pane.composer.think.isVisible()


def test_a_loop_is_stopped_and_marked_and_can_be_continued(launch, looper):
    app = launch(looper)
    node = app.ask("Hi")
    card = app.card(node)
    assert (len(node.reply.ids), card.loop.isVisible()) == (400, True) and "loop" in card.figures.text()
    app.click(card.extend)
    assert app.finish() is node and len(node.reply.ids) == 800


def test_new_chats_start_from_the_models_own_settings_and_no_other_model_inherits_them(launch, thinker, looper):
    app = launch(thinker)
    own = app.window.sampler.presets[OWN]
    assert app.session.conversation.settings.sampling == OWN_SETTINGS and own.isChecked()
    app.configure(system="Be brief.")
    app.ask("Hi")
    app.window.new_chat(False)
    choose(app, app.pane.header.models, "Looper")
    assert app.session.conversation.settings.sampling == Sampling() and not own.isVisible()

    choose(app, app.pane.header.models, "Thinker")
    app.click(app.window.sampler.presets["Greedy"])
    app.click(own)
    assert app.session.conversation.settings.sampling == OWN_SETTINGS


def test_the_header_lists_the_installed_models_and_ticks_the_one_in_use(launch, thinker, looper):
    app = launch(thinker)
    menu = app.pane.header.status.menu()
    choose(app, menu, "Looper")
    assert app.pane.header.status.text().startswith("Looper & co")
    menu.popup(app.window.pos())
    app.settle()
    listed = {action.text(): action.isChecked() for action in menu.models}
    menu.hide()
    assert listed == {"Looper && co · 8-bit": True, "Thinker · 8-bit": False}


def test_regenerating_with_another_model_ends_in_compare(launch, thinker, looper):
    app = launch(thinker)
    app.configure(max_tokens=12)
    first = app.ask("Hi")
    choose(app, app.card(first).others, "Looper")
    second = app.finish()
    assert [node.reply.model.title for node in first.parent.children] == ["Thinker", "Looper & co"]
    [pair] = [dialog.replies.pair for dialog in app.pane.findChildren(CompareDialog) if dialog.isVisible()]
    assert (pair.left.node, pair.right.node) == (first, second)
    assert [side.texts[0].accessibleName() for side in (pair.left, pair.right)] == [
        "Left: Reply from Thinker",
        "Right: Reply from Looper & co",
    ]


def test_whoever_has_smollm2_keeps_it_and_is_told_of_granite_once(launch, int8_folder):
    shutil.copytree(int8_folder, store.location(resolve("smollm2-360m"), "int8"))
    app = launch("smollm2-360m")
    assert app.host.state == "ready" and "Granite 4.0 350M" in app.notice
    app.window.close()
    assert launch("smollm2-360m").notice == ""


def test_whoever_lost_the_built_in_smollm2_to_an_upgrade_is_told_once(launch, int8_folder):
    shutil.copytree(int8_folder, store.location(resolve("granite4-350m"), "int8"))
    save_preferences(Preferences(model="smollm2-360m"))
    app = launch(window_model(parse([])).source.name)
    assert app.notice.startswith("Granite 4.0 350M now answers in place of SmolLM2 360M")
    assert app.notice.endswith("To see their attention and layers, download SmolLM2 360M under Models.")
    app.window.close()
    assert launch("granite4-350m").notice == ""
