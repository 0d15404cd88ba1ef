from itertools import combinations

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from tests.ui.driver import LEFT
from tests.ui.vocabulary.pages import complaint, opened, questions, saved, shown


@pytest.fixture
def panel(app):
    opened(app, app.window.embeddings)
    return app.window.embeddings


def test_a_sum_lists_its_neighbours_and_says_that_the_inputs_are_left_out(app, panel, tmp_path):
    assert panel.neighbours.heading.text() == "«·king», ID 4197, is these 576 numbers"
    panel.show_expression("king - man + woman")
    page = shown(app, panel)
    assert page.listing.lines[0].cells[0] == "·queen"
    assert "input words are left out" in page.left_out.text()
    assert not page.flag.isVisible()
    assert {row["token"] for row in saved(app, panel, tmp_path) if row["left_out"] == "1"} == {
        " king",
        " man",
        " woman",
    }
    page.listing.setFocus()
    app.press(Qt.Key.Key_Home)
    app.press(Qt.Key.Key_Return)
    assert shown(app, panel).field.text() == "queen"
    assert page.heading.text().startswith("«·queen»")


def test_the_vector_is_shown_whole_and_a_word_of_several_tokens_is_flagged(app, panel, tmp_path):
    panel.show_vector("Tokenglass")
    page = shown(app, panel)
    assert "is 3 tokens" in page.flag.text.text() and "mean" in page.flag.text.text()
    values = [float(row["value"]) for row in saved(app, panel, tmp_path)]
    assert [float(number) for number in page.numbers.toPlainText().split()] == pytest.approx(values, abs=1e-4)
    assert len(values) == 576
    page.bars.setFocus()
    app.press(Qt.Key.Key_End)
    assert page.bars.caption.startswith("Dimension 575 is")


def test_the_map_turns_and_zooms_by_pointer_and_by_keys(app, panel, tmp_path):
    panel.show_map(["cat", "dog", "red", "blue", "Paris", "Tokenglass"])
    page = shown(app, panel)
    cloud, start = page.cloud, (page.cloud.yaw, page.cloud.pitch, page.cloud.zoom)
    assert f"{page.answer.kept:.1%} of the variance" in page.heading.text()
    assert "Tokenglass*" in cloud.accessibleDescription() and page.flag.isVisible()
    assert len(cloud.label_boxes) == len(saved(app, panel, tmp_path)) == 6
    boxes = cloud.label_boxes
    app.qtbot.mousePress(cloud, LEFT, pos=QPoint(50, 50))
    app.qtbot.mouseMove(cloud, QPoint(120, 70))
    app.qtbot.mouseRelease(cloud, LEFT, pos=QPoint(120, 70))
    app.until(lambda: cloud.label_boxes != boxes)
    at, plain = QPointF(90, 90), (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(cloud, QWheelEvent(at, at, QPoint(), QPoint(0, 120), *plain, Qt.ScrollPhase(0), False))
    assert all(now > before for now, before in zip((cloud.yaw, cloud.pitch, cloud.zoom), start, strict=True))
    cloud.setFocus()
    for key in (Qt.Key.Key_Home, Qt.Key.Key_Left, Qt.Key.Key_Up, Qt.Key.Key_Minus):
        app.press(key)
    assert all(now < before for now, before in zip((cloud.yaw, cloud.pitch, cloud.zoom), start, strict=True))
    app.click(page.reset)
    assert (cloud.yaw, cloud.pitch, cloud.zoom) == start


def test_labels_never_collide_however_the_map_is_turned(app, panel):
    for words, source in [([f"#{token}" for token in range(3000, 3500)], "words"), ("cat Paris", "neighbours")]:
        panel.show_map(words, source)
        cloud = shown(app, panel).cloud
        for _ in range(6):
            cloud.turn(0.5, 0.1)
            cloud.magnify(1.1)
            cloud.repaint()
            boxes = list(cloud.label_boxes.values())
            assert len(boxes) > 5 and all(map(cloud.rect().contains, boxes))
            assert not any(one.intersects(other) for one, other in combinations(boxes, 2))


def test_every_page_explains_the_selected_token(app, panel):
    panel.show_map("", "chat")
    assert "Send a message" in complaint(app, panel)
    node = app.ask("Name a queen.")
    app.selection.select(node, node.reply.prompt.pieces.index(b" queen"))
    mapped = [point.term.tokens[0].id for point in shown(app, panel).answer.points]
    assert sorted(mapped) == sorted({*node.reply.prompt.ids, *node.reply.ids})
    for source in ("words", "neighbours"):
        panel.show_map("", source)
        assert shown(app, panel).answer.points[0].term.word == "·queen"
    for show in (panel.show_vector, panel.show_expression):
        show("")
        assert shown(app, panel).heading.text().startswith("«·queen», ID 15731")


def test_bad_input_gets_a_message_in_place_that_goes_when_it_is_mended(app, panel):
    for show, text, words in [
        (panel.show_expression, "king +", "missing after"),
        (panel.show_expression, " ", "empty"),
        (panel.show_vector, "#49152", "No token has the ID"),
        (panel.show_vector, "king - king", "cancel out"),
        (panel.show_map, "cat", "at least two"),
        (panel.show_map, " ".join(map(str, range(501))), "too long"),
    ]:
        show(text)
        assert words in complaint(app, panel)
        show("cat + dog")
        assert shown(app, panel).results.isVisible()


def test_hidden_panels_and_pages_compute_nothing(app, monkeypatch):
    embeddings, tokenizer = app.window.embeddings, app.window.tokenizer
    asked = questions(app, monkeypatch, embeddings, tokenizer)
    app.selection.select(app.ask("Hello"), 3)
    embeddings.show_vector("cat")
    tokenizer.show_text("cat")
    app.settle()
    assert not asked
    opened(app, embeddings)
    assert asked == [embeddings.vector.model_query]


def test_a_streaming_reply_is_followed_only_when_the_pace_allows_and_a_click_at_once(app, panel, monkeypatch):
    panel._pace.setInterval(3_600_000)
    asked = questions(app, monkeypatch, panel)
    node = app.start_long_reply(tokens=10)
    assert len(asked) == 1
    app.selection.select(node, 0)
    assert shown(app, panel).heading.text().startswith("«<|im_start|>»")
    app.session.stop()
    app.finish()
