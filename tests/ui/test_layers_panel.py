import csv

import pytest
from PySide6.QtCore import Qt

from tests.depth_reference import DEPTH
from tests.tiny_model import write_tiny_llama
from tests.ui.figures import figure_words
from tokenglass.library import lens_file, store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.ui.panels.layers import step
from tokenglass.ui.panels.layers.lens_bar import FITTED, PLAIN
from tokenglass.ui.panels.layers.panel import CANDIDATES, CLIMB, MOVEMENT, PREDICTIONS, WORD


def open_panel(app, lens=PLAIN):
    app.window.layers.lens_bar.choice.pills[lens].setChecked(True)
    app.window.show_view("Layers")
    app.settle()
    return app.window.layers


def saved_numbers(app, path):
    app.window.layers.save.save_numbers(path)
    app.until(path.exists)
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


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
    assert not (panel.save.isEnabled() or panel.chart.isVisible() or panel.lens_bar.isVisible())


def test_a_typed_sentence_fills_every_view_and_each_saves(app, tmp_path):
    panel = open_panel(app)
    assert "type a sentence" in panel.empty.text()
    app.click(panel.example)
    app.until(lambda: panel.step)
    assert "«·Paris»" in panel.outcome.text() and panel.bar.heading.text().startswith("What comes after")
    assert panel.view == CANDIDATES and panel.chart.plots[0].series[0].name == "«·Paris»"
    app.click(panel.tabs.pills[PREDICTIONS])
    app.qtbot.keyClick(panel.grid, Qt.Key.Key_Up)
    assert panel.grid.layer == 28

    tables, figures = {}, {}
    for view in (CANDIDATES, PREDICTIONS, CLIMB, MOVEMENT, WORD):
        app.click(panel.tabs.pills[view])
        app.until(panel.save.isEnabled)
        figures[view] = figure_words(app, panel.save, tmp_path / view)
        tables[view] = saved_numbers(app, tmp_path / f"{view}.csv")
    assert "The capital of France is" in figures[CANDIDATES] and "Lens Plain" in figures[PREDICTIONS]
    assert "He read by a dim light" in figures[WORD]
    assert [float(row["p"]) for row in tables[CANDIDATES][:30]] == pytest.approx(DEPTH["passage"]["p"], abs=0.1)
    assert [tables[PREDICTIONS][-5][key] for key in ("layer", "rank", "token")] == ["29", "1", " Paris"]
    assert float(tables[CLIMB][-1]["p"]) == pytest.approx(DEPTH["passage"]["p"][-1], abs=0.06)
    moved = [float(row[f"{part}_distance"]) for row in tables[MOVEMENT] for part in ("attention", "feed_forward")]
    assert moved == pytest.approx(DEPTH["passage"]["distance"], rel=0.15)
    assert [float(row["cosine"]) for row in tables[WORD]] == pytest.approx(DEPTH["word"]["cosines"], abs=0.02)
    app.qtbot.keyClick(panel.chart, Qt.Key.Key_Home)
    assert panel.chart.place == 0
    assert "At the input: another sense 1.000, the same 1.000" in panel.chart.accessibleDescription()
    closer = sum(float(row["control_cosine"]) > float(row["cosine"]) for row in tables[WORD][1:])
    assert closer > 20 and f"closer in {closer} of the 30 layers" in panel.outcome.text()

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
        (("light", "A light", "So light", "A lamp"), panel.empty, "not a word of the third sentence"),
        (("light", "A light", "So light", "Light"), panel.note, "The control has another token"),
    ]:
        panel.show_word(*texts)
        app.until(lambda place=place, words=words: place.isVisible() and words in place.text())
        assert place.textFormat() == Qt.TextFormat.PlainText


def test_a_hidden_panel_computes_nothing_and_using_it_in_mid_reply_changes_no_number(app, monkeypatch):
    looks, trace = [], step.trace
    monkeypatch.setattr(step, "trace", lambda *given, **named: looks.append(1) or trace(*given, **named))
    app.configure(max_tokens=6)
    app.window.layers.show_text("Nobody sees this")
    plain = app.ask("Tell me a story.")
    assert not looks and app.window.layers.lens.state == "unknown"

    panel = open_panel(app, FITTED)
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


def test_a_fit_gives_way_can_be_cancelled_and_hides_early_guesses_until_it_is_done(launch, tmp_path, checkpoint):
    written = write_tiny_llama(tmp_path / "model", checkpoint, tied=False, num_hidden_layers=3)
    folder = store.install(resolve(str(written)), "int8", unreported)
    (folder / lens_file.NAME).write_bytes(b"damaged")
    app = launch(folder)
    app.configure(seed=1, max_tokens=3)
    panel = open_panel(app, FITTED)
    source, bar = panel.lens, panel.lens_bar

    def once_at_step(done, action):
        def check():
            if source.progress.done == done:
                source.changed.disconnect(check)
                action()

        source.changed.connect(check)

    app.session.set_pace(paused=True)
    once_at_step(2, lambda: app.send("Hello"))
    panel.show_text("The cat sat")
    app.until(lambda: app.session.run and app.session.run.waiting and panel.step)
    assert source.progress.done <= 3 and bar.progress.value() == source.progress.done
    assert "when the reply ends" in bar.status.text()

    finalists = set(map(panel.step.name, panel.step.traced.predictions.top[-1]))
    assert {series.name for series in panel.chart.plots[0].series} <= finalists
    app.click(panel.tabs.pills[PREDICTIONS])
    assert "its guesses are hidden" in panel.grid.spoken(0) and "hidden" in panel.note.text()
    assert {row["layer"] for row in saved_numbers(app, tmp_path / "guarded.csv")} == {"2"}
    app.click(bar.choice.pills[PLAIN])
    app.until(lambda: "hidden" not in panel.grid.spoken(0))
    last_row = panel.grid.spoken(2)
    bar.choice.pills[FITTED].click()
    panel.refresh()
    assert not panel.grid.isVisible()

    app.until(bar.action.isVisible)
    app.click(bar.action)
    assert (bar.status.text(), bar.progress.isVisible()) == ("Fitting was cancelled.", False)
    app.session.set_pace(paused=False)
    app.finish()
    cached = app.host.model.decoder.ids
    assert source.state == "cancelled"

    once_at_step(5, lambda: app.window.show_view("Next token"))
    app.click(bar.action)
    app.until(lambda: not panel.isVisible())
    for _ in range(3):  # Each answer shows that the model's thread has done all that it was given.
        answered = []
        app.host.worker.fetch(list, answered.append)
        app.until(lambda answered=answered: answered)
    assert source.state == "fitting" and source.progress.done <= 6

    app.window.show_view("Layers")
    app.until(lambda: panel.step and panel.step.reading == "fitted")
    assert "hidden" not in panel.grid.spoken(0) and panel.grid.spoken(2) == last_row
    assert "fitted lens" in panel.note.text() and not (bar.action.isVisible() or bar.status.isVisible())
    assert app.host.model.decoder.ids == cached and (folder / lens_file.NAME).stat().st_size > 2 * 32 * 32
