import json
from functools import partial

import pytest
from PySide6.QtCore import Qt

from tests.tiny_model import write_tiny_llama
from tests.ui.vocabulary.pages import complaint, enter, opened, saved, shown
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported


@pytest.fixture
def panel(app):
    opened(app, app.window.tokenizer)
    return app.window.tokenizer


def test_the_example_is_replayed_merge_by_merge(app, panel, tmp_path):
    page = panel.merges
    assert page.heading.text() == "«Multidisciplinary» is 2 tokens"
    app.click(page.stepper.play)
    assert page.stepper.play.text() == "Pause"
    app.until(lambda: page.stepper.step)
    page.stepper.slider.setFocus()
    app.press(Qt.Key.Key_Home)
    assert page.stepper.play.text() == "Play"
    assert "17 pieces" in page.caption.text()
    app.click(page.stepper.forward)
    assert page.caption.text() == "Rank 2 joins «i» and «n»."
    rows = saved(app, panel, tmp_path)
    assert (rows[1]["rank"], rows[-1]["piece_1"], rows[-1]["piece_2"]) == ("2", "Mult", "idisciplinary")
    panel.show_merges("Multidisciplinary", step=3)
    assert shown(app, panel).ladder.step == 3


def test_it_explains_the_word_around_the_selected_token_until_something_is_typed(app, panel):
    node = app.ask("Define Multidisciplinary, please.")
    app.selection.select(node, node.reply.prompt.pieces.index(b"idisciplinary"))
    page = shown(app, panel)
    assert page.heading.text() == "«·Multidisciplinary» is 2 tokens"
    assert "selected token" in page.source.text()
    app.qtbot.keyClicks(page.field, "cat")
    assert shown(app, panel).heading.text() == "«cat» is 1 token"
    page.field.clear()
    app.selection.select(node, 0)
    assert "special token" in shown(app, panel).caption.text()
    for tab in list(panel.tabs.pills.values())[1:4]:
        app.click(tab)
        assert shown(app, panel).origin.startswith("From the chat")
    assert panel.count.answer.ids == (1,)
    assert [line.cells[0] for line in panel.search.listing.lines if line.marked] == ["1"]
    assert panel.decode.text.toPlainText() == "<|im_start|>"


def test_a_text_is_counted_searched_and_decoded(app, panel, tmp_path):
    panel.show_text("=1 Multidisciplinary")
    assert [figure.text() for figure, _ in shown(app, panel).figures.values()] == ["20", "2", "4"]
    rows = saved(app, panel, tmp_path)
    assert [row["token"] for row in rows] == ["'=", "1", " Mult", "idisciplinary"]
    enter(panel, panel.decode, ", ".join(row["id"] for row in rows))
    assert shown(app, panel).text.toPlainText() == "=1 Multidisciplinary"
    assert len(saved(app, panel, tmp_path)) == 4
    enter(panel, panel.search, rows[-1]["id"])
    assert saved(app, panel, tmp_path)[0]["token"] == "idisciplinary"
    enter(panel, panel.search, "<b>qzx")
    assert shown(app, panel).heading.text() == "No token contains «<b>qzx»"


def test_training_shows_the_pair_counts_before_each_merge(app, panel, tmp_path):
    panel.show_training("hug hug pug")
    page = shown(app, panel)
    assert page.pairs.lines[0].cells == ("u + g", "", "3")
    app.click(page.stepper.forward)
    assert [tile.text for tile in page.tiles.tiles if tile.look == "new"] == ["ug"] * 3
    assert page.heading.text() == "The text is 8 tokens, from a vocabulary of 6"
    app.click(page.stepper.forward)
    assert "No pair occurs twice" in page.caption.text()
    assert [row["count"] for row in saved(app, panel, tmp_path) if row["merged_next"] == "1"] == ["3", "2"]


def test_bad_input_gets_a_message_in_place_that_goes_when_it_is_mended(app, panel):
    for show, text, words in [
        (partial(enter, panel, panel.decode), "1 49152", "No token has the ID 49152"),
        (partial(enter, panel, panel.decode), "cat", "not an ID"),
        (partial(enter, panel, panel.search), "49152", "No token has the ID"),
        (panel.show_merges, "word " * 50, "too long"),
        (panel.show_text, ("word " * 99 + "\n") * 410, "too long"),
        (panel.show_training, "word " * 1001, "too long"),
    ]:
        show(text)
        assert words in complaint(app, panel)
        show("12")
        assert shown(app, panel).results.isVisible()


def test_a_tokenizer_that_is_not_bpe_says_why_there_are_no_merges(launch, checkpoint, tmp_path):
    folder = write_tiny_llama(tmp_path / "words", checkpoint)
    model = {"type": "WordLevel", "vocab": {"hi": 0, "?": 1}, "unk_token": "?"}
    description = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(description), encoding="utf-8")
    app = launch(store.install(resolve(str(folder)), "int8", unreported))
    panel = app.window.tokenizer
    assert "not byte-pair encoding" in opened(app, panel).message.text()
    panel.show_text("hi hi")
    assert shown(app, panel).answer.ids == (0, 0)
