import csv

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from tests.depth_reference import DEPTH
from tokenglass.ui.panels.layers import step
from tokenglass.ui.panels.layers.panel import CLIMB, MOVEMENT, PREDICTIONS, WORD


def open_panel(app):
    app.window.show_view("Layers")
    app.settle()
    return app.window.layers


def test_the_last_layer_gives_a_clicked_token_the_odds_that_it_was_drawn_with(app):
    app.configure(max_tokens=4)
    node, panel = app.ask("Why is the sky blue?"), open_panel(app)
    for index in (0, 2):
        chosen = node.reply.records[index].chosen
        app.selection.select(node, len(node.reply.prompt.ids) + index)
        app.until(lambda chosen=chosen: panel.step and panel.step.traced.predictions.followed == chosen.id)
        seen = panel.step.traced.predictions
        assert (seen.rank[-1], seen.p[-1]) == (chosen.rank, pytest.approx(chosen.p_model, abs=1e-4))
        assert panel.bar.heading.text().startswith(f"Choosing {panel.step.followed}")
    app.selection.select(node, 0)
    app.until(lambda: "very first token" in panel.empty.text())
    assert not panel.save.isEnabled() and not panel.grid.isVisible()


def test_a_typed_sentence_fills_every_view_and_each_saves(app, tmp_path):
    panel = open_panel(app)
    assert "type a sentence" in panel.empty.text()
    app.click(panel.example)
    app.until(lambda: panel.step)
    assert "«·Paris»" in panel.outcome.text() and panel.bar.heading.text().startswith("What comes after")
    app.qtbot.keyClick(panel.grid, Qt.Key.Key_Up)
    assert panel.grid.accessibleDescription().startswith("After layer 28")

    tables = {}
    for view in (PREDICTIONS, CLIMB, MOVEMENT, WORD):
        app.click(panel.tabs.pills[view])
        app.until(panel.save.isEnabled)
        picture, numbers = tmp_path / f"{view}.png", tmp_path / f"{view}.csv"
        panel.save.save_picture(picture)
        panel.save.save_numbers(numbers)
        app.until(lambda numbers=numbers: app.notice.endswith(numbers.name))
        assert not QImage(str(picture)).isNull()
        tables[view] = list(csv.DictReader(numbers.read_text("utf-8-sig").splitlines()))
    assert [tables[PREDICTIONS][-5][key] for key in ("layer", "rank", "token")] == ["29", "1", " Paris"]
    assert float(tables[CLIMB][-1]["p"]) == pytest.approx(DEPTH["passage"]["p"][-1], abs=0.06)
    moved = [float(row[f"{part}_distance"]) for row in tables[MOVEMENT] for part in ("attention", "feed_forward")]
    assert moved == pytest.approx(DEPTH["passage"]["distance"], rel=0.15)
    assert [float(row["cosine"]) for row in tables[WORD]] == pytest.approx(DEPTH["word"]["cosines"], abs=0.02)
    app.qtbot.keyClick(panel.chart, Qt.Key.Key_Home)
    assert panel.chart.accessibleDescription().startswith("At the input")
    assert panel.chart.accessibleDescription().endswith("cosine 1.000")

    panel.show_text("7" * 600)
    app.until(lambda: "limit here is 512" in panel.empty.text())
    panel.show_text("")
    app.until(panel.example.isVisible)


def test_one_word_says_when_the_two_do_not_start_the_same_or_never_part(app):
    panel = open_panel(app)
    for texts, place, words in [
        (("light", "Light work", "A light"), panel.outcome, "different tokens"),
        (("light", "A light bulb", "A light meal"), panel.outcome, "never part"),
        (("Multidisciplinary", "A Multidisciplinary", "So Multidisciplinary"), panel.note, "several tokens"),
        (("<b>", "A light", "A <b>"), panel.empty, "“<b>” is not a word of the first sentence"),
    ]:
        panel.show_word(*texts)
        app.until(lambda place=place, words=words: place.isVisible() and words in place.text())
        assert place.textFormat() == Qt.TextFormat.PlainText


def test_a_hidden_panel_computes_nothing_and_using_it_in_mid_reply_changes_no_number(app, monkeypatch):
    looks, trace = [], step.trace
    monkeypatch.setattr(step, "trace", lambda *given: looks.append(1) or trace(*given))
    app.configure(max_tokens=6)
    app.window.layers.show_text("Nobody sees this")
    plain = app.ask("Tell me a story.")
    assert not looks

    panel = open_panel(app)
    panel.show_text("")
    app.session.set_pace(paused=True)
    app.session.regenerate(plain, same_seed=True)
    for count in (1, 2):
        app.until(lambda: app.session.run.waiting)
        app.session.step()
        app.until(lambda count=count: len(app.path[-1].reply.ids) >= count)
    node = app.path[-1]
    for position in (5, len(node.reply.prompt.ids), node.reply.length - 1):
        app.selection.select(node, position)
        wanted = node.reply.context(position + 1)[-1]
        app.until(lambda wanted=wanted: panel.step and panel.step.traced.predictions.followed == wanted)
    panel.show_word("bank", "The river bank", "The savings bank")
    app.until(lambda: panel.parting)
    panel.show_text("")
    app.selection.clear()
    app.session.set_pace(paused=False)
    assert looks and app.finish() is not plain and node.reply.records == plain.reply.records
