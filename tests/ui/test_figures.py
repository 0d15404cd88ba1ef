"""Charts saved as figures: whole, without controls, and with the prompt, model and settings that made them."""

import csv

import pytest
from PySide6.QtWidgets import QWidget

from tests.ui.figures import figure_words
from tests.ui.test_why import QUESTION, finished, opened
from tests.ui.vocabulary.pages import enter, shown
from tokenglass.engine.sampler import Sampling
from tokenglass.model.changes import UNCHANGED, Changes


def places(panel):
    return [(child.geometry(), child.minimumSize()) for child in panel.findChildren(QWidget) if child.isVisible()]


def numbers(app, button, path):
    button.save_numbers(path)
    app.until(path.exists)
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_why_view_saves_figures_that_name_what_made_their_numbers(app, tmp_path):
    app.configure(sampling=Sampling(0), seed=7, system="Be brief.")
    app.session.change_model(Changes.of(["3.5"]))
    node = app.ask(QUESTION)
    app.selection.select_character(node, node.text.index("Zorblax") + 1)
    # What is set now made none of these numbers.
    app.session.change_model(UNCHANGED)
    app.configure(sampling=Sampling(1.5), seed=99, system="Be long.")
    made = (
        f"Earlier Be brief. Prompt {QUESTION}",
        node.reply.model.label,
        "Seed 7 · temperature 0 ",
        "Changed model head 3.5 off",
    )

    sources = opened(app, "Sources", finished)
    words = figure_words(app, sources.save, tmp_path / "sources")
    assert all(fact in words for fact in (*made, sources.verdict.text(), "made it likelier")), words
    assert all(entry.figure in words for entry in sources.ranking.entries) and "Look closer" not in words
    assert numbers(app, sources.save, tmp_path / "sources.csv")[0]["text"] in sources.ranking.entries[0].text

    parts = opened(app, "Contributions", lambda panel: panel.found)
    words = figure_words(app, parts.save, tmp_path / "contributions")
    assert all(fact in words for fact in (*made, "feed-forward", "took away")) and "Switch off" not in words
    shares = [float(row["share"]) for row in numbers(app, parts.save, tmp_path / "contributions.csv")]
    assert sum(shares) == pytest.approx(parts.found.logit, abs=1e-3)

    app.session.change_model(Changes.of(["9.ff"]))
    steer = opened(app, "Steer", lambda panel: panel.save.isEnabled())
    words = figure_words(app, steer.save, tmp_path / "steer")
    assert "feed-forward 9 off" in words and "Real model" in words and "head 3.5" not in words


def test_a_figure_is_whole_keeps_text_as_text_and_leaves_the_panel_as_it_was(app, tmp_path):
    panel = app.window.embeddings
    app.window.show_view("Embeddings")
    page = shown(app, panel)
    bar = page.listing.verticalScrollBar()
    bar.setValue(3)
    before = places(panel)
    words = figure_words(app, panel.save, tmp_path / "neighbours")
    assert len(page.listing.lines) == 30 and all(line.cells[1] in words for line in page.listing.lines)
    assert "Input king" in words and app.host.model.info.label in words
    assert places(panel) == before and bar.value() == 3

    enter(panel, panel.map, "cat dog horse red green blue")
    shown(app, panel)
    words = figure_words(app, panel.save, tmp_path / "map")
    assert words.count("horse") == 2 and "Drag" not in words and "Reset" not in words

    panel = app.window.tokenizer
    app.window.show_view("Tokenizer")
    panel.show_text("<script>&amp;\x1b\u202e " + "one two three " * 100 + "zebra")
    page = shown(app, panel)
    assert page.tiles.verticalScrollBar().maximum() > 0
    words = figure_words(app, panel.save, tmp_path / "count")
    assert (
        "<script>&amp;\\x1B\\u202E" in words and f"{page.tiles.tiles[-1].text} {page.tiles.tiles[-1].number}" in words
    )

    panel.save.save_picture(tmp_path / "missing" / "count.svg")
    app.until(lambda: "Cannot write" in app.notice)
