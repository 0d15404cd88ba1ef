import csv
import math

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from tests.depth_reference import DEPTH
from tests.reference import REFERENCE
from tests.ui.figures import figure_words
from tokenglass.ui.comparison.continuations import magnitude


def answered(app, tab, title=""):
    app.until(lambda: tab.answer and title in tab.answer.columns[0].title)
    return tab.answer.columns


def test_replies_says_how_to_get_a_second_and_follows_the_open_chat(app):
    app.configure(max_tokens=2)
    dialog = app.pane.comparison()
    tab = dialog.replies
    assert not dialog.isModal() and "no replies" in tab.empty.text()
    first = app.ask("Hi")
    app.pane.compare(first)
    assert app.pane.comparison() is dialog and "only one reply" in tab.empty.text()
    tab.regenerate.click()
    assert tab.pair is None and "Waiting" in tab.empty.text()
    second = app.finish()
    assert (tab.pair.left.node, tab.pair.right.node) == (first, second) and "identical" in tab.pair.verdict.text()

    dialog.replies.show_pair((second, first))
    app.session.regenerate(second)
    app.finish()
    assert (tab.pair.left.node, tab.pair.right.node, tab.pair.left.picker.count()) == (second, first, 3)
    app.workspace.new_chat()
    assert tab.pair is None and tab.empty.isVisible() and "no replies" in tab.empty.text()
    app.qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    assert not dialog.isVisible()
    app.pane.comparison()
    app.window.close()
    assert not dialog.isVisible()


def test_prompts_go_through_the_template_unless_they_are_raw(app):
    dialog = app.pane.comparison()
    tab = dialog.prompts
    app.settle()
    assert tab.answer is None and not tab.model_query.pending
    app.qtbot.keyClick(dialog.tabs.pills["&Prompts"], Qt.Key.Key_Space)
    assert "like I'm 5" in answered(app, tab, "Explain recursion")[1].title

    chat, completion = REFERENCE["chats"][0], REFERENCE["completions"][0]
    tab.fill(chat["messages"][0]["content"], completion["text"], raw=False)
    best = answered(app, tab, "sky")[0].lines[0]
    assert (best.name, best.p) == ("The", pytest.approx(chat["next"][0][1], abs=0.06))
    app.click(tab.raw)
    app.until(lambda: "no chat template" in tab.details.text())
    lines = tab.answer.columns[1].lines
    assert (lines[0].name, lines[0].p) == ("·Paris", pytest.approx(completion["next"][0][1], abs=0.06))
    assert sum(line.p for line in lines) == pytest.approx(1) and lines[-1].name == "49,142 others"

    for texts, message in [(("Hi", " "), "Type the second prompt"), (("7" * 600, "Hi"), "limit here is 512")]:
        tab.fill(*texts, raw=False)
        app.until(lambda message=message: tab.empty.isVisible() and message in tab.empty.text())
        assert not tab.save.isEnabled() and not tab.chart.isVisible()


def test_continuations_are_scored_token_by_token_and_saved(app, tmp_path):
    dialog = app.pane.comparison()
    tab = dialog.continuations
    dialog.tabs.choose(2)
    for column, case in zip(answered(app, tab), DEPTH["scores"], strict=True):
        expected = [math.exp(log_p) for log_p in case["log_p"][4:]]
        assert [line.p for line in column.lines] == pytest.approx(expected, abs=0.06)
    assert tab.verdict.text().startswith("The model finds «324 meters tall»")
    assert "not the same as true" in tab.details.text() and "longer texts" in tab.details.text()

    tab.first.selectAll()
    app.qtbot.keyClicks(tab.first, "=1")
    answered(app, tab, "=1")
    words = figure_words(app, tab.save, tmp_path / "chart")
    assert all(fact in words for fact in ("Prompt The Eiffel Tower is", "First =1", tab.verdict.text(), "(8-bit)"))
    tab.save.save_numbers(tmp_path / "numbers.csv")
    app.until(lambda: app.notice.endswith("numbers.csv"))
    rows = list(csv.DictReader((tmp_path / "numbers.csv").read_text("utf-8-sig").splitlines()))
    assert [row["token"] for row in rows[:2]] == ["'=", "1"] and not QImage(str(tmp_path / "chart.png")).isNull()
    assert float(rows[-1]["log_p_so_far"]) == pytest.approx(sum(DEPTH["scores"][1]["log_p"][4:]), abs=0.5)

    tab.fill("", "a", "b")
    app.until(lambda: "Type the start" in tab.empty.text())


def test_comparing_in_mid_reply_changes_no_number(app):
    app.configure(max_tokens=5)
    plain = app.ask("Tell me a story.")
    app.session.set_pace(paused=True)
    app.session.regenerate(plain, same_seed=True)
    app.until(lambda: app.session.run.waiting)
    app.session.step()
    dialog = app.pane.comparison()
    dialog.tabs.choose(1)
    dialog.prompts.fill("Tell me a story.", "Tell me a joke.", raw=False)
    answered(app, dialog.prompts, "story")
    dialog.tabs.choose(2)
    dialog.continuations.fill("Once upon a", "time", "mattress")
    answered(app, dialog.continuations, "time")
    app.session.set_pace(paused=False)
    again = app.finish()
    assert again is not plain and again.reply.records == plain.reply.records


@pytest.mark.parametrize(
    ("log", "text"),
    [
        (math.log(2.54), "2.5"),
        (math.log(512_345), "512,000"),
        (math.log(9.99e11), "1.0 × 10¹²"),
        (math.log(3) + 2000 * math.log(10), "3.0 × 10²⁰⁰⁰"),
    ],
)
def test_a_ratio_of_any_size_can_be_written(log, text):
    assert magnitude(log) == text
