"""The Why view, with the real model and real widgets."""

import json
import re
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt

from tests.ui.driver import LEFT
from tests.ui.figures import figure_words
from tokenglass.cli.main import main
from tokenglass.engine.sampler import Sampling
from tokenglass.library.source import resolve
from tokenglass.model.changes import UNCHANGED, Changes, Component
from tokenglass.storage.replay_file import replay_json

FACT = "The code word is Zorblax. "
QUESTION = f"It is a rainy day in the town. {FACT}My cat is asleep. What is the code word?"


@pytest.fixture
def asked(app):
    """The first token of Zorblax is selected."""
    app.configure(sampling=Sampling(0))
    node = app.ask(QUESTION)
    app.selection.select_character(node, node.text.index("Zorblax") + 1)
    return node


def opened(app, title, done):
    app.window.show_view(title)
    panel = next(dock for dock in app.window.views.docks if dock.windowTitle() == title)
    app.settle()
    app.until(lambda: done(panel))
    return panel


def finished(panel):
    return panel.query.latest and not panel.query.pending


def click_row(app, ranking, text):
    row = next(row for row, entry in enumerate(ranking.entries) if text in entry.text)
    app.click(ranking.viewport(), ranking.visualItemRect(ranking.item(row)).center())


def test_sources_are_ranked_painted_refined_and_left_out(app, asked):
    cached, panel = app.host.model.decoder.ids, opened(app, "Sources", finished)
    assert FACT.strip() in panel.verdict.text() and "training" not in panel.verdict.text()
    start, end, _ = max(app.workspace.marks.on(asked.parent), key=lambda tint: tint[2].alphaF())
    assert QUESTION[start:end] == FACT

    click_row(app, panel.ranking, FACT.strip())
    app.click(panel.refine)
    app.until(lambda: finished(panel))
    assert next(entry.text for entry in panel.ranking.entries if "Your message" in entry.detail) == "Zorblax."
    assert app.host.model.decoder.ids == cached

    click_row(app, panel.ranking, "Zorblax.")
    app.click(panel.without)
    other = app.finish()
    assert other.parent is asked.parent and "Zorblax" not in other.reply.prompt.text + other.text
    assert app.card(other).notes.text() == "Written without «Zorblax.»"
    assert not app.workspace.marks.on(asked.parent)


def test_a_drag_selects_a_phrase_only_while_sources_is_open_and_a_search_can_be_cancelled(app, asked):
    text, end = app.card(asked).text, asked.text.index("Zorblax") + 7

    def drag():
        first, last = (text.span_rect(span) for span in ((0, 1), (end - 1, end)))
        app.qtbot.mousePress(text.viewport(), LEFT, pos=first.center())
        app.qtbot.mouseMove(text.viewport(), last.center())
        app.qtbot.mouseRelease(text.viewport(), LEFT, pos=last.center())

    app.selection.clear()
    drag()
    assert app.selection.selected is None
    panel = opened(app, "Sources", lambda panel: panel.empty.isVisible())
    app.click(text.viewport(), text.span_rect((end, end + 1)).center())
    app.selection.clear()
    drag()
    assert app.selection.selected.length > 3
    panel.refresh()
    panel.cancel.click()
    app.settle()
    assert not panel.query.pending and panel.cancel.text() == "Start again"
    app.click(panel.cancel)
    app.until(lambda: finished(panel))
    assert "code word is Zorblax" in panel.verdict.text()


def test_words_that_are_nowhere_in_the_context_are_put_down_to_training(app):
    app.configure(sampling=Sampling(0))
    node = app.ask("What is the capital of France?")
    app.selection.select_character(node, node.text.index("Paris") + 1)
    panel = opened(app, "Sources", finished)
    assert "training" in panel.verdict.text()
    app.selection.select_character(node.parent, 3)
    app.until(panel.empty.isVisible)
    assert "did not choose it" in panel.empty.text()


def test_a_head_is_switched_off_from_the_chart_and_a_reset_gives_the_real_model_back(app, asked):
    position, panel = app.selection.selected.position, opened(app, "Contributions", lambda panel: panel.found)
    *terms, total = (float(figure.replace("−", "-")) for figure in re.findall("[+−][0-9.]+", panel.total.text()))
    assert sum(terms) == pytest.approx(total) == pytest.approx(panel.found.logit, abs=0.006)
    panel.rival.setCurrentIndex(1)
    record = asked.reply.record_at(position)
    app.until(
        lambda: panel.found and panel.found.logit == pytest.approx(record.chosen.logit - record.odds.top[1].logit)
    )

    head = next(one for one in panel.found.ranked() if isinstance(one.part, int))
    app.click(panel.grid, panel.grid.cell_rect(head).center())
    app.click(panel.switch)
    app.until(lambda: panel.odds.chart.shifts)
    own = panel.odds.chart.shifts[0]
    assert own.before == pytest.approx(record.chosen.p_model) != own.after
    assert app.pane.banner.isVisible() and head.name in app.pane.banner.text.text()

    app.click(panel.attention)
    app.until(lambda: app.window.attention.scene)
    scene = app.window.attention.scene
    assert (scene.layer, scene.head, scene.query) == (head.layer, head.part, position - 1)

    app.window.show_view("Contributions")
    app.settle()
    app.click(panel.regenerate)
    changed, index = app.finish(), position - len(asked.reply.prompt.ids)
    assert changed.reply.changes == ((index, Changes(frozenset({head}))),)
    assert {one.id: one.p_model for one in changed.reply.records[index].odds.top}[record.chosen.id] == pytest.approx(
        own.after
    )
    assert head.name in app.card(changed).notes.text() and app.card(changed).notes.isVisible()

    app.click(app.pane.banner.reset)
    app.session.regenerate(changed, same_seed=True)
    again = app.finish()
    assert again.reply.records == asked.reply.records and not again.reply.changes
    assert not app.pane.banner.isVisible() and not app.card(again).notes.isVisible()

    # The panels explain a changed reply with the changed model, also after the reset.
    app.window.show_view("Generation")
    app.session.show_branch(changed)
    app.selection.select(changed, position)
    app.selection.set_sampling(Sampling(1))
    app.until(lambda: app.workspace.odds.explain().origin == "reshaped")
    assert "changed model" in app.window.next_token.why.text()


@pytest.mark.parametrize("kernels", ["auto", "stock"])
def test_steering_counts_from_the_next_token_and_is_replayed_exactly(launch, kernels, tmp_path, capsys):
    app = launch(kernels=kernels)
    app.configure(seed=1, max_tokens=8)
    plain = app.ask("Tell me about your day.").reply
    panel = opened(app, "Steer", lambda panel: panel.layer.maximum() == 29)
    app.session.set_pace(paused=True)
    app.session.regenerate(app.path[-1], same_seed=True)

    def make(count):
        for _ in range(count):
            app.until(lambda: app.session.run.waiting and not app.session.run.decided)
            app.session.step()
        app.until(lambda: app.session.run.waiting and not app.session.run.decided)

    make(1)
    for changes in (Changes.of(["3"]), UNCHANGED):  # Undone before the next token, so it leaves no trace.
        app.session.change_model(changes)
        app.until(lambda changes=changes: app.selection.focus.changes == changes)
    make(2)
    app.click(panel.presets["The sea"])
    app.until(lambda: app.selection.focus.changes)
    make(2)
    panel.strength.setValue(5)
    app.until(lambda: app.selection.focus.changes.steering.strength == 0.5)
    app.session.set_pace(paused=False)
    reply = app.finish().reply
    assert [(start, changes.steering.strength) for start, changes in reply.changes] == [(3, 2), (5, 0.5)]
    assert reply.records[:3] == plain.records[:3] and reply.records[3].odds != plain.records[3].odds
    assert len(reply.ids) == 8

    (file := tmp_path / "replay.json").write_text(replay_json(reply))
    assert main(["run", "--replay", str(file), "--json"]) == 0
    printed = capsys.readouterr()
    _, *tokens, _ = map(json.loads, printed.out.splitlines())
    assert [(token["id"], token["p_model"]) for token in tokens] == [
        (r.chosen.id, r.chosen.p_model) for r in reply.records
    ]
    assert "The model is changed: from token 4, steered towards The sea" in printed.err

    app.window.close()
    assert launch(kernels=kernels).path[-1].reply.changes == reply.changes


def test_bad_steering_is_explained_in_place_and_changes_nothing(app):
    panel = opened(app, "Steer", lambda panel: panel.layer.maximum() == 29)
    panel.strength.setValue(10)
    app.until(lambda: "at least one example" in panel.status.text())
    panel.towards.setPlainText("The sea is deep.")
    panel.away.setPlainText("a")
    app.until(lambda: "needs 2 to 512 tokens" in panel.status.text())
    assert not app.session.changes
    app.session.change_model(Changes(frozenset({Component(99)})))
    app.send("Hello")
    app.until(lambda: "no layer 99" in app.notice)
    assert app.box.text() == "Hello" and not app.path
    app.click(app.pane.banner.reset)
    assert app.ask("Hello").text and panel.strength.value() == 0


def test_an_alternative_becomes_a_branch_and_asking_again_gives_answers_that_can_be_kept(app, asked, tmp_path):
    index = app.selection.selected.position - len(asked.reply.prompt.ids)
    panel = opened(app, "Alternatives", finished)
    stems = [entry for entry in panel.tree.entries if not entry.indented]
    assert [(entry.key[0], entry.share) for entry in stems] == [
        (one.id, pytest.approx(one.p_model)) for one in asked.reply.records[index].odds.top[:4]
    ]
    words = figure_words(app, panel.save, tmp_path / "alternatives")
    assert all(entry.figure in words for entry in panel.tree.entries) and "Click" not in words
    panel.tree.setCurrentRow(panel.tree.entries.index(stems[1]))
    app.qtbot.keyClick(panel.tree, Qt.Key.Key_Return)
    branch = app.finish()
    assert branch.reply.ids[: index + len(stems[1].key)] == [*asked.reply.ids[:index], *stems[1].key]

    app.configure(sampling=Sampling(0.7), max_tokens=None)
    panel = opened(app, "Ask again", lambda panel: panel.ask.isVisible())
    app.click(panel.ask)
    app.until(lambda: panel.query.latest and panel.query.latest[0].reason)
    app.click(panel.cancel)
    first = panel.query.latest[0]
    words = figure_words(app, panel.save, tmp_path / "again")
    assert f"Seeds {first.seed}" in words and "Settings Drawn with temperature 0.7" in words and "Forced" not in words
    app.configure(max_tokens=10)
    app.click(panel.cards[0].keep)
    assert first.text.startswith(app.finish().text)


def test_another_models_reply_is_refused_in_every_panel(app, asked, fp32_folder):
    app.session.change_model(Changes.of(["1.1"]))
    app.host.switch(replace(app.host.choice, source=resolve(str(fp32_folder)), precision="fp32"))
    app.until(lambda: app.host.state == "ready")
    assert not app.session.changes
    for title in ("Sources", "Contributions", "Alternatives"):
        assert "which is not loaded" in opened(app, title, lambda panel: panel.empty.isVisible()).empty.text()


def test_a_word_that_was_forced_or_steered_is_not_put_down_to_training_alone(app, asked):
    app.session.change_model(Changes.of(["20.1"]))
    app.selection.overrule(tuple(app.host.model.tokenizer.encode(" Quux.")))
    node = app.finish()
    app.selection.select_character(node, node.text.index("Quux"))
    panel = opened(app, "Sources", finished)
    assert panel.verdict.text().startswith("You chose «Quux»")
    app.session.change_model(UNCHANGED)
    click_row(app, panel.ranking, "rainy")
    app.click(panel.without)
    assert app.finish().reply.changes == ((0, Changes.of(["20.1"])),)
