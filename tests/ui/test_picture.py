"""The Model panel. tests/peers/test_picture.py checks its numbers against transformers, for every family."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QAccessible, QKeyEvent
from PySide6.QtWidgets import QApplication

from tests.reference import REFERENCE
from tests.tiny_export import write_export
from tests.tiny_model import write_tiny_gemma, write_tiny_gpt2, write_tiny_smollm3
from tests.ui.figures import figure_words
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.changes import Changes, Component
from tokenglass.progress import unreported
from tokenglass.text.pieces import piece_label
from tokenglass.ui.panels.picture.snapshot import Zoom
from tokenglass.ui.widgets.wording import percent

DATA = Path(__file__).parents[1] / "data"
Key, LEFT = Qt.Key, Qt.MouseButton.LeftButton


def drawn(app, condition=lambda shot: True):
    """Wait until the picture shows what was asked for and is at rest. Gives the board in view."""
    panel = app.window.picture
    app.until(lambda: panel.shot and panel.shot.asked == panel.place and condition(panel.shot))
    app.until(lambda: not panel.canvas.camera.moving)
    return panel.canvas.boards[panel.canvas.current]


def part(board, name):
    return next(part for part in board.parts if part.name == name)


def reachable(app, index):
    """The names that the arrow keys lead to, from a board's first part."""
    canvas = app.window.picture.canvas
    found = [canvas.boards[index].parts[0].name]
    for name in found:
        for key in (Key.Key_Up, Key.Key_Down, Key.Key_Left, Key.Key_Right):
            canvas.pick(name, index)
            QApplication.sendEvent(canvas, QKeyEvent(QEvent.Type.KeyPress, key, Qt.KeyboardModifier.NoModifier))
            found += {canvas.part.name} - set(found)
    return set(found)


def spoken(widget):
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Description)


def test_a_chats_token_is_explored_with_the_mouse_and_saved(app, tmp_path):
    window, panel, canvas = app.window, app.window.picture, app.window.picture.canvas
    app.configure(max_tokens=3)
    node = app.ask("Name a colour")
    position = node.reply.length - 2
    app.selection.select(node, position)
    assert panel.shot is None
    window.show_view("Inside")
    board, record = drawn(app), node.reply.record_at(position)
    assert "a transformer of 30 layers" in board.title and "135M parameters" in board.words
    assert sum(one.name.startswith("Head ") for one in board.parts) == 30 * 9
    assert {f"chance {percent(record.chosen.p_sampled)}", percent(record.chosen.p_model)} <= set(board.words)
    assert f"row {node.reply.id_at(position - 1):,} of a table of 49,152" in board.words

    opened = {}
    for name in ("Tokens", "Embedding", "Layer 7", "Feed-forward 9", "Logits", "The draw", "Head 12.3"):
        window.show_view("Model")
        app.click(canvas, canvas.point_of(part(drawn(app), name)).toPoint())
        assert panel.details.name.text() == name
        app.click(panel.details.open)
        opened[name] = [dock.windowTitle() for dock in window.views.docks if dock.isVisible()]
    assert "Token IDs" in opened["Tokens"] and "Next token" in opened["Logits"] and "Sampler" in opened["The draw"]
    assert [opened[name] for name in ("Embedding", "Layer 7")] == [["Embeddings"], ["Layers"]]
    assert (opened["Feed-forward 9"], window.contributions.picked) == (["Contributions"], Component(9, "ff"))
    app.until(lambda: window.attention.scene)
    scene = window.attention.scene
    assert (scene.layer, scene.head, scene.query) == (12, 3, position - 1)

    window.show_view("Model")
    app.qtbot.mouseDClick(canvas, LEFT, pos=canvas.point_of(part(drawn(app), "Head 12.3")).toPoint())
    assert percent(float(scene.row.weights[12, 3].max())) in drawn(app, lambda shot: shot.asked.zoom).words
    words = figure_words(app, panel.save, tmp_path / "model")
    assert all(wanted in words for wanted in ("Layer 12:", "Head 12.3:", "Name a colour", "8-bit"))

    query, middle = part(canvas.boards[2], "Query"), canvas.rect().center()
    before, scale = canvas.point_of(query), canvas.camera.scale
    app.qtbot.mousePress(canvas, LEFT, pos=middle)
    app.qtbot.mouseMove(canvas, middle + QPoint(40, 30))
    app.qtbot.mouseRelease(canvas, LEFT, pos=middle + QPoint(40, 30))
    assert (canvas.point_of(query) - before - QPointF(40, 30)).manhattanLength() <= 2
    before = canvas.point_of(query)
    canvas.camera.zoom(2, before)
    assert canvas.camera.scale == 2 * scale and (canvas.point_of(query) - before).manhattanLength() <= 2
    app.click(panel.widen)
    app.until(lambda: len(canvas.framed()) == 2)
    app.click(panel.widen)
    app.until(lambda: len(canvas.framed()) == 1 and window.sidebar.isVisible())


def test_the_keyboard_zooms_in_and_switches_a_part_off(app):
    panel, canvas, case = app.window.picture, app.window.picture.canvas, REFERENCE["completions"][0]
    app.window.show_view("Model")
    assert drawn(app) and panel.bar.why.text() == "an example"
    panel.show_text(case["text"])
    drawn(app, lambda shot: list(shot.subject.ids) == case["ids"])
    leader, p = case["next"][0]
    assert (panel.shot.outcomes[0].id, panel.shot.outcomes[0].p) == (leader, pytest.approx(p, abs=0.06))

    canvas.setFocus()
    visited = []
    for _ in range(4):
        app.press(Key.Key_Down)
        visited.append(canvas.part.name)
    assert visited == ["Tokens", "Embedding", "Position", "Head 0.4"]
    canvas.pick("Layer 2")
    app.press(Key.Key_Return)
    assert drawn(app, lambda shot: shot.asked.zoom).title.startswith("Layer 2:")
    app.press(Key.Key_PageDown)
    board = drawn(app, lambda shot: shot.layer == 3)
    canvas.pick("Head 3.0")
    app.press(Key.Key_Right)
    assert spoken(canvas).startswith(f"Head 3.1. It adds a vector of length {panel.shot.step.head_sizes[3, 1]:.2f}")
    app.press(Key.Key_Return)
    drawn(app, lambda shot: shot.asked.zoom == Zoom.HEAD)
    app.press(Key.Key_Backspace)
    board = drawn(app, lambda shot: shot.asked.zoom == Zoom.LAYER)
    real = panel.shot.outcomes[0]
    assert canvas.part.name == "Head 3.1" and "off" not in board.words

    app.press(Key.Key_Space)
    board = drawn(app, lambda shot: shot.subject.changes)
    assert app.session.changes == Changes.of(["3.1"]) and "off" in board.words
    assert "switched off" in spoken(canvas) and "changed model" in panel.bar.why.text()
    assert panel.shot.outcomes[0].p_real == real.p != panel.shot.outcomes[0].p
    app.click(panel.details.switch)
    drawn(app, lambda shot: not shot.subject.changes)

    # An early neuron is never read over the whole vocabulary, even if that was chosen for a late one.
    panel.show_feed_forward(27)
    drawn(app, lambda shot: shot.pushes)
    likeliest = np.argsort(-panel.shot.step.logits)[:50]
    assert np.isin(panel.shot.pushes.tokens, likeliest).all()
    app.click(panel.details.vocabulary)
    assert "among all 49,152 tokens" in drawn(app).words and not np.isin(panel.shot.pushes.tokens, likeliest).all()
    panel.show_feed_forward(3)
    board = drawn(app)
    assert np.isin(panel.shot.pushes.tokens, likeliest).all() and panel.details.vocabulary.isHidden()
    assert piece_label(app.host.model.tokenizer.piece(panel.shot.pushes.tokens[0, 0])) in board.parts[1].text


def test_an_earlier_releases_layout_and_model_folder_gain_the_picture_and_a_step_sends_the_light_through(launch, home):
    home.mkdir()
    shutil.copy(DATA / "settings-before-the-picture.json", home / "settings.json")
    app = launch(DATA / "model-v1")
    window, panel, light = app.window, app.window.picture, app.window.picture.canvas.light
    assert [dock for dock in window.views.docks if dock.isVisible()] == [window.attention] and not app.notice
    window.show_view("Model")
    panel.show_feed_forward(1)
    assert "of 64 neurons" in drawn(app).words
    assert [dock for dock in window.views.docks if dock.isVisible()] == [panel] and not panel.isFloating()
    assert (window.dockWidgetArea(panel), panel.width()) == (Qt.DockWidgetArea.RightDockWidgetArea, 560)

    panel.show_whole()
    app.configure(seed=1, max_tokens=50)
    app.session.set_pace(paused=False, slow=True)
    with app.qtbot.waitSignal(light.stateChanged, timeout=30_000):
        app.send("Hello")
    app.session.set_pace(paused=True, slow=False)
    board = drawn(app, lambda shot: shot.subject.why == "paused")
    assert "Here: not made yet" in part(board, "The draw").text
    panel.animate()
    light.pause()
    way = []
    for share in (0, 0.3, 0.5, 0.99):
        light.setCurrentTime(round(share * light.duration()))
        way.append(board.part_at(light.place(board)[0]))
        assert not panel.canvas.grab().isNull()
    assert [one and one.name for one in way[:3]] == ["Tokens", "Layer 0", "Layer 1"]
    assert light.place(board)[0].y() == board.route[0][1]


@pytest.mark.parametrize(
    ("write", "precision", "position", "attention"),
    [
        (write_tiny_gpt2, "int8", "A learned vector for position 4 is added", "Position does not enter in this layer"),
        (write_tiny_gemma, "int4", "In every layer", "They see only the last 4 tokens."),
        (write_tiny_smollm3, "fp32", "In 1 of the 2 layers", "Position does not enter in this layer"),
    ],
)
def test_each_family_is_drawn_in_its_own_shape(launch, tmp_path, checkpoint, write, precision, position, attention):
    app = launch(store.install(resolve(str(write(tmp_path / "model", checkpoint))), precision, unreported))
    panel = app.window.picture
    app.window.show_view("Model")
    panel.show_head(0, 99)
    drawn(app)
    whole, layer, head = panel.canvas.boards
    assert part(whole, "Position").text.startswith(position)
    assert attention in " ".join([*layer.words, part(layer, "Attention 0").text])
    assert sum("at position" in one.name for one in head.parts) == (4 if write is write_tiny_gemma else 5)
    for index, board in enumerate((whole, layer, head)):
        assert reachable(app, index) == {one.name for one in board.parts}
    app.session.change_model(Changes.of(["0"]))
    panel.show_feed_forward(0)
    assert "It is switched off, so no neuron adds anything." in drawn(app, lambda shot: shot.subject.changes).words


def test_a_foreign_model_says_why_it_has_no_picture(launch, tmp_path):
    app = launch(write_export(tmp_path / "export"))
    panel = app.window.picture
    app.window.show_view("Model")
    app.until(lambda: panel.empty.text() == f"The picture is unavailable. {app.host.model.decoder.opaque}")
    assert panel.empty.isVisible() and not (panel.canvas.isVisible() or panel.save.isEnabled() or app.notice)
