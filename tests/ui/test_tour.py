"""The tour, in the real window on the real model. tests/peers/test_tour_claims.py tests what its lessons claim."""

import csv
import re
from dataclasses import replace
from itertools import count
from unittest.mock import patch
from zlib import crc32

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QTextDocumentFragment

from tests.device_checks import cache_of
from tests.reference import REFERENCE
from tests.ui.vocabulary.pages import enter
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.insight.cost import measure
from tokenglass.storage.preferences import load_preferences
from tokenglass.ui.tour.figures.measurements import MEASUREMENTS
from tokenglass.ui.tour.lessons import Chapter, Lesson
from tokenglass.ui.widgets.wording import quoted

Key = Qt.Key
# From the model's config.json: 30 layers, keys and values, 3 heads of 64 numbers, 2 bytes each.
CACHE_BYTES = 30 * 2 * 3 * 64 * 2
REPLY_START = b"<|im_start|>assistant\n"


def plain(html):
    return QTextDocumentFragment.fromHtml(html).toPlainText()


def wait_for_figures(app):
    runner = app.window.tour.runner
    app.until(lambda: runner.figures is not None or runner.failed)
    assert not runner.failed, runner.status
    return runner.figures


def place_of(app, name):
    """The index of the built-in lesson that makes this measurement."""
    return [lesson.figures[0] for chapter in app.window.tour.built_in for lesson in chapter.lessons].index(name)


def shortened(chapters, max_tokens):
    return [Chapter(one.title, [replace(lesson, max_tokens=max_tokens) for lesson in one.lessons]) for one in chapters]


def take(app, name, *arguments, **changes):
    """Run a lesson, on another text if one is given, so that its figures can be held against the reference."""
    tour = app.window.tour
    lessons, index = [lesson for one in shortened(tour.built_in, 1) for lesson in one.lessons], place_of(app, name)
    if arguments:
        changes["figures"] = [name, *arguments]
    lessons[index] = replace(lessons[index], **changes)
    tour.teach([Chapter("All", lessons)], index)
    return wait_for_figures(app)


def share(p):
    return pytest.approx(p, abs=1e-3)


def saved_chats(app):
    """The sidebar is kept from searching meanwhile, since only the latest search is answered."""
    store, found = app.workspace.store, []
    store.search("", found.append)
    with patch.object(store, "search"):
        app.until(lambda: found)
    return [chat.id for chat in found[0]]


def cached(app):
    """Read in the model's thread, where no panel is halfway through borrowing a row.

    The rows come as a digest, since pytest takes many minutes to show how two long byte strings differ.
    """
    decoder, found = app.host.model.decoder, []
    buffer = decoder.graph.buffers[-1]
    app.host.worker.fetch(lambda: (list(decoder.ids), crc32(buffer[:, :, : len(decoder.ids)].tobytes())), found.append)
    app.until(lambda: found)
    return found[0]


def check_changed_reply(app, figures):
    """The button's reply is by the changed model that the card measured, and the user's own model stays real."""
    reply = app.finish().reply
    changes = reply.changes_at(0)
    if changes.steering:
        assert (changes.steering.name, changes.steering.layer) == ("The sea", figures["layer"])
    else:
        odds = {quoted(one.piece): one.p_model for one in reply.records[0].odds.top}
        assert set(map(str, changes.off)) == set(figures["others"].split(", "))
        assert odds[figures["token"]] == share(figures["control"])
    assert app.selection.selected.reply is reply and not app.session.changes


def test_every_lesson_runs_beside_its_chat_and_panels(launch, tmp_path):
    app = launch()
    window, tour, column = app.window, app.window.tour, app.window.tour.column
    tour.built_in = shortened(tour.built_in, 1)
    app.click(tour.offer.take)
    lessons = [(chapter, lesson) for chapter in tour.built_in for lesson in chapter.lessons]
    assert sorted(lesson.figures[0] for _, lesson in lessons) == sorted(MEASUREMENTS)
    for number, (chapter, lesson) in enumerate(lessons, 1):
        figures, name = wait_for_figures(app), lesson.figures[0]
        heading = column.count.text(), column.chapter.text(), column.title.text()
        assert heading == (f"{number} of {len(lessons)}", chapter.title, lesson.title)
        assert not re.search("[{}]", lesson.idea + lesson.task + column.result.text())
        assert [p for _, p in column.bars.bars] == [figures[figure] for figure in lesson.bars.values()]
        assert column.bars.bars or re.search(r"\d", plain(column.result.text()))
        shown = [dock for dock in (*window.views.docks, tour.panels.compare) if dock.isVisible()]
        assert tuple(dock.windowTitle() for dock in shown) == lesson.panels
        assert window.size().toTuple() == (1280, 800) and not window.sidebar.isVisible()
        assert column.width() >= 270 and app.pane.width() >= 340 and shown[0].width() >= 480
        assert app.path[0].text == lesson.say[0] and app.path[-1].reply.ids
        if "token" in figures:  # The strip and the panels follow the token that the card is about.
            assert app.selection.selected.position == len(app.path[-1].reply.prompt.ids)
        for button in column.buttons[:1] if name == "steering" else column.buttons:
            app.click(button)
        if name in ("switch_off", "steering"):
            check_changed_reply(app, figures)
        if name == "square":
            app.until(lambda: window.attention.views.matrix.isVisible())
            assert np.count_nonzero(window.attention.views.matrix.weights) == figures["pairs"]
        assert not app.notice
        if name == "cost":
            column.save.save_numbers(tmp_path / "cost.csv")
            column.save.save_picture(tmp_path / "cost.png")
            app.until(lambda: "cost.png" in app.notice)
            assert (figures["context"], figures["full_cache"]) == (8192, f"{8192 * CACHE_BYTES // 2**20}\xa0MiB")
        app.click(column.next)

    assert not column.isVisible() and window.sidebar.isVisible() and not app.path and not saved_chats(app)
    rows = list(csv.DictReader((tmp_path / "cost.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [int(row["tokens"]) for row in rows] == [1, 128, 256, 384, 512]
    assert all(int(row["cache_bytes"]) == int(row["tokens"]) * CACHE_BYTES for row in rows)
    assert all(float(row["seconds_per_token"]) > 0 for row in rows)
    assert QImage(str(tmp_path / "cost.png")).width() >= 400


def test_the_figures_are_those_of_transformers(launch, fp32_folder, tokenizer):
    """For the lessons whose figures tests/peers/test_tour_claims.py does not hold against it."""
    app = launch(fp32_folder)
    sky, france = REFERENCE["chats"][0], REFERENCE["completions"][0]
    question = sky["messages"][0]["content"]

    def name(token):
        return f"«{tokenizer.piece(token).decode().replace(' ', '·')}»"

    found = take(app, "template", say=[question])
    assert (found["own"], found["added"], found["special"]) == (6, len(sky["ids"]) - 6, sky["text"].count("<|im_"))
    assert (found["token"], share(found["p"])) == (name(sky["next"][0][0]), sky["next"][0][1])

    found = take(app, "loop", say=[question], max_tokens=3)
    assert [found[key] for key in ("turns", "id", "bytes", "ending")] == [3, str(sky["next"][0][0]), "54 68 65", "cut"]

    found = take(app, "neighbours", say=[question])
    token, cosine = REFERENCE["neighbours"][0]["nearest"][0]
    assert (found["dimension"], found["nearest"]) == (576, name(token))
    assert float(found["cosine"]) == pytest.approx(cosine, abs=2e-3)

    # The figures follow the text in the panel.
    found, card = take(app, "tokens", say=[question]), app.window.tour.column.result
    assert (found["words"], found["read"], found["written"]) == ("5 words", len(sky["ids"]), 1)
    ids = REFERENCE["tokens"][0]["ids"]
    app.window.tokenizer.count.field.setPlainText("LLMs are smart")
    app.until(lambda: f"3 words and makes {len(ids)} tokens. The first is {name(ids[0])}" in plain(card.text()))
    app.window.tokenizer.count.field.clear()
    app.until(lambda: not card.isVisible() and "Type some text" in app.window.tour.column.status.text())

    # Worked by hand: "ab" three times, then "·ab" twice.
    found = take(app, "training", say=[question], before=[["train", "ab ab ab"]])
    assert (found["left"], found["right"], found["count"]) == ("«a»", "«b»", 3)
    assert (found["characters"], found["merges"], found["tokens"]) == (8, "2 merges", 3)

    found = take(app, "softmax")
    (first, p_first), (second, p_second) = france["next"][:2]
    assert (found["first"], found["second"]) == (name(first), name(second))
    assert [share(found[key]) for key in ("first_p", "second_p", "rest")] == [p_first, p_second, 1 - p_first - p_second]
    gap = float(found["first_logit"]) - float(found["second_logit"])
    assert gap == pytest.approx(np.log(p_first / p_second), abs=0.011)
    assert app.selection.selected.position == len(france["ids"]) and app.bars()[0].candidate.id == first

    low, high = REFERENCE["sampling"][2:4]
    found = take(app, "sampling", low["temperature"], high["temperature"], say=[low["text"]])
    for key, case in (("low", low), ("high", high)):
        assert share(found[f"{key}_p"]) == case["p_sampled"][0][1]
        assert found[f"{key}_kept"] == pytest.approx(case["kept"], rel=1e-3)


def test_closing_gives_back_everything_that_the_user_had(app):
    window, tour, session = app.window, app.window.tour, app.session
    app.configure(sampling=Sampling(0.4), system="Be brief.", max_tokens=3)
    reply = app.ask("Name a colour.")
    app.box.setPlainText("Half a thought")
    # A draft is read into the cache after a pause in typing, which must not fall between the two looks below.
    model = app.host.model
    app.until(
        lambda: b"".join(model.tokenizer.pieces(model.decoder.ids)).endswith(b"thought<|im_end|>\n" + REPLY_START)
    )
    app.selection.select(reply, reply.reply.length - 2)
    app.selection.set_sampling(Sampling(1.5))
    session.set_pace(paused=True, slow=True)
    window.attention.show_text("My own sentence")
    enter(window.tokenizer, window.tokenizer.search, "glass")
    window.show_view("Layers")
    window.pipeline_bar.hide()
    app.settle()

    def saved():
        preferences, stored = app.workspace.preferences, (cached(app), saved_chats(app))
        return (
            (session.conversation, session.conversation.settings, app.box.text(), replace(session.pace)),
            (app.selection.selected, app.selection.sampling, preferences.defaults, preferences.token_view),
            [part.geometry() for part in (window.sidebar, app.pane, window.layers)],
            [part.isVisible() for part in (window.sidebar, window.pipeline_bar, *window.views.docks)],
            (window.views.currentIndex(), window.attention.bar.box.text(), window.next_token.logits.isChecked()),
            (window.tokenizer.search.isHidden(), window.tokenizer.training.field.toPlainText()),
            stored,
        )

    before = saved()
    for name in ("training", "attention", "softmax"):
        take(app, name)
    app.configure(sampling=Sampling(2))
    app.workspace.show_tokens(True)
    app.ask(" and")
    app.box.setPlainText("Typed in the tour")
    app.click(tour.column.leave)
    assert saved() == before


def test_at_a_large_zoom_the_window_does_not_grow_and_a_panel_with_its_own_text_takes_the_chats_room(app):
    window, tour = app.window, app.window.tour
    app.workspace.theme.choose("dark", 2)
    app.settle()
    size = window.size()
    take(app, "learned")
    assert window.size() == size and tour.panels.compare.width() > 800 and not app.pane.isVisible()
    take(app, "shape")
    assert window.size() == size and window.picture.width() > 700 and not app.pane.isVisible()
    window.show_view("Generation")
    app.settle()
    assert window.size() == size and app.pane.isVisible()
    take(app, "shape")
    app.workspace.problem.emit("Something went wrong.")
    app.settle()
    assert window.size() == size and app.notice == "Something went wrong."
    take(app, "softmax")
    assert window.size() == size and app.pane.isVisible()
    assert tour.column.scroller.horizontalScrollBar().maximum() == 0
    take(app, "learned")
    tour.close()
    app.settle()
    assert window.size() == size and app.pane.isVisible()


def test_quitting_in_a_lesson_reopens_the_users_chat_and_layout(app, launch):
    app.configure(max_tokens=2)
    app.ask("Name a colour.")
    chat = app.session.conversation
    take(app, "learned")
    app.window.close()
    again = launch()
    again.until(lambda: again.session.conversation.id == chat.id)
    assert saved_chats(again) == [chat.id] and again.workspace.preferences.defaults == chat.settings
    assert again.window.sampler.isVisible() and not again.window.tour.offer.isVisible()


def test_the_offer_the_keys_and_the_contents_lead_in_and_out(app):
    tour, column = app.window.tour, app.window.tour.column
    tour.built_in = shortened(tour.built_in, 1)
    app.click(tour.offer.decline)
    app.window.new_chat(False)
    assert not tour.offer.isVisible() and "Help menu" in app.notice

    app.session.set_pace(paused=True)
    app.send("Hello")
    app.until(lambda: app.session.run.waiting)
    app.press(Key.Key_F1)
    assert "A reply is running" in app.notice and app.session.run and not column.isVisible()
    app.session.stop()
    app.finish()
    app.session.set_pace(paused=False)

    app.press(Key.Key_F1)
    for key, place in ((Key.Key_Left, 1), (Key.Key_Return, 2), (Key.Key_Right, 3), (Key.Key_Left, 2)):
        app.press(key)
        assert column.count.text() == f"{place} of 21"
    app.box.setFocus()
    app.press(Key.Key_Right, Qt.KeyboardModifier.AltModifier)
    wait_for_figures(app)
    app.press(Key.Key_Escape)
    assert not column.isVisible() and app.box.hasFocus()
    app.press(Key.Key_F1)
    assert column.count.text() == "3 of 21"

    chapters = column.contents.actions()[: len(tour.built_in)]
    chapters[3].menu().actions()[0].trigger()
    assert (column.chapter.text(), column.title.text()) == ("Choosing a token", "From scores to chances")
    assert column.contents.defaultAction() == chapters[3]
    assert [action.text() for action in column.contents.lessons if action.isChecked()] == [column.title.text()]

    # A new chat ends the tour, and is the user's own.
    wait_for_figures(app)
    app.window.new_chat(False)
    assert not column.isVisible() and app.session.conversation.settings.max_tokens == 12
    app.configure(max_tokens=1)
    app.ask("Hi")
    assert app.session.conversation.id in saved_chats(app) and len(saved_chats(app)) == 2
    app.window.close()
    assert load_preferences()[0].tour_offered


def test_only_the_lesson_on_screen_shows_figures_and_a_stopped_one_can_run_again(app):
    tour, seen = app.window.tour, []
    take(app, "entropy")
    tour.runner.changed.connect(lambda: seen.append((tour.index, plain(tour.column.result.text()))))
    for name in ("cost", "attention", "truth", "neighbours", "entropy"):
        tour.turn_to(place_of(app, name))
        assert not tour.column.result.text() and not tour.column.bars.isVisible()
    tour.turn_to(place_of(app, "cost"))
    app.until(lambda: tour.runner.status.startswith("Reading"))
    tour.turn_to(place_of(app, "softmax"))
    wait_for_figures(app)
    [(index, words)] = [entry for entry in seen if entry[1]]
    assert index == place_of(app, "softmax") and "scored" in words and not tour.column.chart.isVisible()

    tour.turn_to(index)
    app.session.stop()
    app.until(lambda: tour.runner.failed)
    assert "ended before" in tour.column.status.text() and not tour.column.result.isVisible()
    app.click(tour.column.again)
    assert wait_for_figures(app)["first"] == "«·Paris»"


def test_with_no_model_the_tour_is_not_offered_and_says_why(launch):
    app = launch("smollm2-135m")
    assert not app.window.tour.offer.isVisible()
    app.press(Key.Key_F1)
    assert "once the model is ready" in app.notice and not app.window.tour.column.isVisible()


def test_what_a_model_wrote_is_never_read_as_markup():
    lesson = Lesson("Title", "Idea", ("Hi",), result="It wrote {token}.")
    assert plain(lesson.told({"token": "<i>**{x}**&amp;"})) == "It wrote <i>**{x}**&amp;."


def test_measuring_keeps_the_quickest_step_and_leaves_the_cache_alone(either_model):
    decoder, interrupt = either_model.decoder.scratch, Interrupt()
    decoder.prefill(range(100, 116), interrupt)
    before = cache_of(decoder), decoder.split
    ticks = count()
    costs = measure(decoder, interrupt, clock=lambda: next(ticks) ** 2)  # Every step seems slower than the last.
    assert [(cost.length, cost.seconds) for cost in costs] == [(1, 1), (4, 5), (8, 9), (12, 13), (16, 17)]
    assert decoder.ids == list(range(100, 116)) and decoder.split == before[1]
    assert np.array_equal(cache_of(decoder), before[0])
