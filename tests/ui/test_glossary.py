from collections import Counter

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from tokenglass.insight.heads import THRESHOLDS
from tokenglass.ui.shell.glossary_dialog import ON_SCREEN, GlossaryDialog
from tokenglass.ui.widgets.controls import column, label
from tokenglass.ui.widgets.glossary import glossary, look_up, mentions, search
from tokenglass.ui.widgets.terms import (
    TermLabel,
    TermRequests,
    follow_term_links,
    underline_terms_in,
    with_term_links,
)

Key = Qt.Key


def names(terms):
    return [term.name for term in terms]


def test_the_fields_words_are_defined_once_each_and_agree_with_the_code():
    wanted = "transformer, residual stream, feed-forward part, neuron, head, query, logit, softmax, entropy, schema"
    assert all(map(look_up, [*wanted.split(", "), "calibrated lens", "steering"]))
    spellings = Counter(spelling for term in glossary().values() for spelling in term.spellings)
    assert spellings.most_common(1)[0][1] == 1
    for habit, name in (("previous", "previous-token head"), ("induction", "induction"), ("sink", "sink")):
        assert f"over {THRESHOLDS[habit]:.0%}" in " ".join(look_up(name).paragraphs)


def test_a_search_puts_names_before_definitions():
    assert names(search("Logits"))[0] == "Logit" and "Softmax" in names(search("logits"))
    assert names(search("lens"))[:2] == ["Lens", "Calibrated lens"]
    assert names(search("more random creative")) == ["Temperature"]
    assert names(search("BPE")) == ["Byte-pair encoding"]
    assert search("(<b>[") == [] and len(search(" ")) == len(glossary())


def test_only_whole_words_of_our_own_are_mentions():
    text = "Logits, «·entropy», the calibrated lens, logits again, seedling and «softmax"
    assert [(text[start:end], term.name) for start, end, term in mentions(text)] == [
        ("Logits", "Logit"),
        ("calibrated lens", "Calibrated lens"),
    ]


def test_rich_text_gets_one_link_for_each_term_and_keeps_its_markup():
    markup = (
        '<p title="logit">A token’s <b>logit</b>, <a href="x">softmax</a>, «<b>seed</b>», a logit &amp; entropy</p>'
    )
    assert with_term_links(markup) == (
        '<p title="logit">A token’s <b><a href="term:Logit">logit</a></b>, <a href="x">softmax</a>, «<b>seed</b>», '
        'a logit &amp; <a href="term:Entropy">entropy</a></p>'
    )


@pytest.mark.parametrize("alignment", [Qt.AlignmentFlag.AlignTop, Qt.AlignmentFlag.AlignCenter])
def test_a_link_lies_on_its_word_and_opens_it(qtbot, alignment):
    window, opened = QWidget(), []
    qtbot.addWidget(window)
    TermRequests(window).opened.connect(opened.append)
    start = "😀 <b>A first line</b>\nand enough words after it to wrap, and last of all "
    plain, rich = label(f"{start}entropy", wrap=True), label()
    plain.setAlignment(alignment)
    plain.setFixedSize(220, 160)
    rich.setTextFormat(Qt.TextFormat.RichText)
    rich.setText(with_term_links("Query, key and value"))
    follow_term_links(rich)
    window.setLayout(column(plain, rich))
    window.show()
    assert plain.links() == []
    with_word = plain.grab().toImage()
    plain.setText(f"{start}entropq")
    without = plain.grab().toImage()
    changed = [(x, y) for x in range(220) for y in range(160) if with_word.pixel(x, y) != without.pixel(x, y)]
    plain.setText(f"{start}entropy")
    underline_terms_in(window)
    ((rect, _),) = plain.links()
    assert rect.adjusted(-1, -1, 2, 1).contains(*max(changed))
    assert plain.grab().toImage() != with_word

    qtbot.mouseClick(plain, Qt.MouseButton.LeftButton, pos=rect.center().toPoint())
    qtbot.mouseClick(plain, Qt.MouseButton.LeftButton, pos=plain.rect().topLeft())
    rich.focusNextPrevChild(True)
    qtbot.keyClick(rich, Key.Key_Return)
    assert opened == ["Entropy", "Query, key and value"]


def test_the_glossary_opens_from_a_panel_and_works_from_the_keyboard(app):
    window = app.window
    place, rect = next(
        (place, rect)
        for place in window.sampler.findChildren(TermLabel)
        for rect, term in place.links()
        if place.isVisible() and term.name == "Temperature"
    )
    app.click(place, rect.center().toPoint())
    dialog = window.findChild(GlossaryDialog)
    assert dialog.isVisible() and "more random, not more creative" in dialog.definition.toPlainText()

    app.until(dialog.box.hasFocus)
    app.qtbot.keyClicks(dialog.box, "lens")
    app.qtbot.keyClick(dialog.box, Key.Key_Down)
    assert dialog.heading.text() == "Calibrated lens"
    dialog.definition.setFocus()
    for key in (Key.Key_Tab, Key.Key_Return):
        app.qtbot.keyClick(dialog.definition, key)
    assert (dialog.heading.text(), dialog.box.text()) == ("Lens", "")

    dialog.scope.choose(ON_SCREEN)
    listed = [dialog.terms.item(index).text() for index in range(dialog.terms.count())]
    assert "Top-p" in listed and "Induction head" not in listed
    app.qtbot.keyClicks(dialog.box, "<img src=x>")
    assert dialog.term is None and dialog.heading.text() == "No such term"

    app.qtbot.keyClick(dialog.box, Key.Key_Escape)
    window.activateWindow()
    app.until(lambda: window.isActiveWindow() and not dialog.isVisible())
    app.press(Key.Key_G, Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
    assert window.findChildren(GlossaryDialog) == [dialog] and dialog.isVisible()
