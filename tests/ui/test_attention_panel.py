import csv

import pytest
from PySide6.QtCore import Qt

from tests.reference import REFERENCE
from tests.ui.figures import figure_words
from tokenglass.ui.panels.attention import source
from tokenglass.ui.panels.attention.views import ARCS, ARITHMETIC, CONTEXT, MATRIX
from tokenglass.ui.state.marks import layered

CAT = REFERENCE["inside"][0]
HEAD = CAT["attention"][1]


def opened(app):
    app.window.show_view("Attention")
    app.settle()
    return app.window.attention


def answered(app):
    """Wait for the model, and return what the panel then shows."""
    app.settle()
    app.until(lambda: not app.window.attention.source.pending)
    return app.window.attention.scene


def show(app, tab):
    app.window.attention.tabs.choose(tab)
    return answered(app)


def saved_numbers(app, button, path):
    button.save_numbers(path)
    app.until(lambda: str(path) in app.notice)
    return list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture
def looks(monkeypatch):
    """The position of every row that the panel computes."""
    calls, compute = [], source.attention_row

    def counting(decoder, model, position, interrupt):
        calls.append(position)
        return compute(decoder, model, position, interrupt)

    monkeypatch.setattr(source, "attention_row", counting)
    return calls


def test_every_view_and_its_file_show_the_weights_of_transformers(launch, fp32_folder, tmp_path):
    app = launch(fp32_folder)
    panel = opened(app)
    app.click(panel.example)
    assert answered(app).subject.ids == tuple(CAT["ids"])
    assert panel.bar.heading.text().startswith("Reading «·it» after")
    for head in CAT["attention"]:
        app.click(panel.heads.overview, panel.heads.overview.cell_rect(head["layer"], head["head"]).center())
        assert panel.scene.weights == pytest.approx(head["weights"], abs=1e-3)

    panel.pick(HEAD["layer"], HEAD["head"])
    arcs, weights = panel.views.arcs, answered(app).weights
    expected = pytest.approx(HEAD["weights"], abs=1e-3)
    assert list(arcs.line.places) == list(range(len(CAT["ids"])))
    top = 1 + weights[1:].argmax()
    drawn = [arcs.thickness(key) / arcs.thickness(top) for key in range(1, 8)]
    assert drawn == pytest.approx([weight / HEAD["weights"][top] for weight in HEAD["weights"][1:]], abs=0.02)
    finding = panel.views.finding.text()
    assert f"{panel.scene.name(top)}" in finding and f"{weights[top]:.1%}" in finding
    words = figure_words(app, panel.save, tmp_path / "arcs")
    assert all(part in words for part in (finding, "not what mattered", CAT["text"], "SmolLM2", "·because"))

    show(app, CONTEXT)
    assert panel.views.leaders.rows()[0].weight == pytest.approx(max(HEAD["weights"]), abs=1e-3)
    assert [float(row[3]) for row in saved_numbers(app, panel.save, tmp_path / "row.csv")[1:]] == expected

    show(app, MATRIX)
    matrix = saved_numbers(app, panel.save, tmp_path / "matrix.csv")
    assert [float(cell) for cell in matrix[8][2:] if cell] == expected
    control = [float(row[2 + top]) for row in matrix[2 + top :] if row[0] != "7"]
    assert f"{len(control)} other tokens" in finding and f"{sum(control) / len(control):.1%} on average" in finding

    app.click(panel.views.matrix, panel.views.matrix.cell_rect(7, 1).center())
    show(app, ARITHMETIC)
    pair = panel.views.arithmetic.pair
    assert (pair.layer, pair.head, pair.key_position) == (HEAD["layer"], HEAD["head"], 1)
    assert pair.weight == pytest.approx(HEAD["weights"][1], abs=1e-3)
    vectors = saved_numbers(app, panel.save, tmp_path / "pair.csv")[1:]
    assert sum(float(row[1]) * float(row[2]) for row in vectors) / 8 == pytest.approx(pair.score, abs=1e-3)

    # Choosing the next token is the same step as reading this one.
    app.click(panel.bar.next)
    app.click(panel.choosing)
    assert show(app, CONTEXT).weights == expected
    assert panel.bar.heading.text().startswith("Given «·was»")


def test_the_sink_leaves_the_colour_scale_but_not_the_numbers(app):
    panel = opened(app)
    panel.show_text(CAT["text"], 7)
    weights, views = show(app, CONTEXT).weights, panel.views
    assert views.sink.isChecked()
    assert views.legend.top == weights[1:].max() < weights[0]
    assert views.leaders.rows()[0][:3] == ("The", "the sink", weights[0])
    assert sum(row.weight for row in views.leaders.rows()) == pytest.approx(1, abs=1e-4)
    assert f"{weights[0]:.1%}" in views.context.tip(0)
    assert "cannot be seen" in views.context.tip(9)
    views.sink.click()
    assert answered(app).top == views.legend.top == weights[0]


def test_clicking_an_earlier_token_ranks_the_heads_that_look_at_it(app, tmp_path):
    panel = opened(app)
    panel.show_text(CAT["text"], 7)
    on_cat, views = show(app, CONTEXT).row.weights[:, :, 1], panel.views
    app.click(views.context.viewport(), views.context.token_rect(1).center())
    assert "«·cat»" in views.caption.text()
    assert [row.weight for row in views.leaders.rows()[:3]] == sorted(on_cat.ravel())[:-4:-1]
    app.click(views.leaders, views.leaders.row_rect(0).center())
    assert panel.scene.weights[1] == on_cat.max()
    heads = saved_numbers(app, panel.heads.save, tmp_path / "heads.csv")
    assert len(heads) == 1 + 31 * 10
    assert max(float(row[4]) for row in heads[1:]) == on_cat.max()
    app.click(views.back)
    assert panel.scene.key is None
    app.click(views.context.viewport(), views.context.token_rect(1).center())
    app.click(views.turn)
    app.until(lambda: (panel.scene.query, panel.scene.key) == (1, None))


def test_a_sentence_is_typed_and_explored_from_the_keyboard(app, tmp_path):
    panel = opened(app)
    panel.bar.box.setFocus()
    app.qtbot.keyClicks(panel.bar.box, "=<b>a b c")
    app.until(lambda: panel.scene)
    last = len(panel.scene.subject.ids) - 1
    assert panel.scene.query == last
    panel.heads.overview.setFocus()
    for key in (Qt.Key.Key_Right, Qt.Key.Key_Right, Qt.Key.Key_Down):
        app.press(key)
    assert (panel.heads.layer.currentText(), panel.heads.head.currentText()) == ("Layer 1", "Head 0")
    panel.views.arcs.setFocus()
    for key in (Qt.Key.Key_Left, Qt.Key.Key_Left, Qt.Key.Key_Return):
        app.press(key)
    assert answered(app).query == last - 1
    assert saved_numbers(app, panel.save, tmp_path / "row.csv")[1][1].startswith("'=")
    for tab in (CONTEXT, MATRIX, ARITHMETIC):
        show(app, tab)
        assert "=<b>a b c" in figure_words(app, panel.save, tmp_path / f"page{tab}")


def test_what_cannot_be_shown_is_explained_in_place(app):
    panel = opened(app)
    assert "That is attention" in panel.empty.text()
    for text, position, words in (
        ("a b", 2, "no position 2"),
        (" cat" * 600, None, "600 tokens, and the limit here is 512"),
        ("\x04", None, "U+0004"),
    ):
        panel.show_text(text, position)
        assert answered(app) is None
        assert panel.empty.isVisible() and words in panel.empty.text()
        assert not panel.save.isEnabled()
    panel.show_text("a")
    panel.pick(99, 99)
    for tab in (MATRIX, ARITHMETIC, CONTEXT, ARCS):
        assert show(app, tab).weights == pytest.approx([1])
        panel.grab()
    app.click(panel.choosing)
    assert "Nothing comes before the first token" in panel.empty.text()
    panel.show_text(" cat" * 100)
    scene, places = answered(app), panel.views.arcs.line.places
    assert [key for place in places for key in (place if isinstance(place, range) else [place])] == list(range(100))
    assert {scene.target, 99} <= set(places) and max(rect.right() for rect in places.values()) < panel.width()
    gap = next(rect for place, rect in places.items() if isinstance(place, range))
    assert "left out for room" in panel.views.arcs.tip(gap.center())
    assert show(app, MATRIX) and "first 96 tokens" in panel.views.lack.text()


def test_the_chats_token_is_shown_while_choosing_it_and_while_reading_it(app):
    node, panel = app.ask("Why is the sky blue?"), opened(app)
    panel.show_text("A typed sentence")
    position = len(node.reply.prompt.ids) + 2
    app.selection.select(node, position)
    assert answered(app).query == position - 1
    assert panel.bar.heading.text().startswith("Choosing")
    assert not panel.bar.box.text() and not panel.bar.why.text()
    app.click(panel.reading)
    assert answered(app).query == position

    # The head that looks most at "sky" tints that word of the question most, and the tint goes with the panel.
    marks, question, sky = app.workspace.marks, node.parent, node.reply.prompt.pieces.index(b" sky")
    panel.pick(*panel.scene.row.ranked_heads(sky)[0][:2])
    scene = answered(app)
    start, end, colour = max(marks.on(question), key=lambda tint: tint[2].alphaF())
    assert question.text[start:end] == " sky"
    assert colour.alphaF() == pytest.approx(0.5 * scene.weights[sky] / scene.top, abs=0.01)
    assert all(end <= node.reply.spans()[2][1] for _, end, _ in marks.on(node))
    app.click(panel.views.arcs, panel.views.arcs.line.places[sky].center())
    assert panel.scene.key == sky and "gives «·sky»" in panel.views.finding.text()
    app.window.show_view("Generation")
    assert not marks.on(question)
    opened(app)
    app.until(lambda: marks.on(question))
    panel.show_text("Why is the sky blue?")
    assert answered(app).subject.typed and not marks.on(question)


def test_a_forced_token_keeps_its_tint_where_no_other_covers_it():
    assert layered([(2, 4, "looked at")], [(0, 2, "forced"), (3, 5, "forced")]) == [
        (2, 4, "looked at"),
        (0, 2, "forced"),
    ]


def test_heads_are_labelled_by_what_they_do_and_grouped_by_their_keys(app, tmp_path):
    panel = opened(app)
    heads, text = panel.heads, "We met Ada Quill at noon, and at night we wrote to Ada"
    panel.show_text(text)
    app.until(lambda: heads.scores)
    app.click(heads.habits["induction"])
    first = panel.scene.layer, panel.scene.head
    assert panel.scene.name(panel.scene.target) == "«·Qu»"
    assert heads.about.text().startswith("Induction head") and heads.habits["induction"].isChecked()
    assert "(induction head)" in heads.overview.tip(heads.overview.cell_rect(*first).center())
    app.click(heads.habits["induction"])
    assert heads.scores.induction[panel.scene.layer, panel.scene.head] < heads.scores.induction[first]
    app.click(heads.habits["previous"])
    assert panel.scene.target == panel.scene.query - 1 and not heads.habits["induction"].isChecked()

    panel.pick(3, 4)  # The model has nine heads, and three sets of keys and values.
    answered(app)
    assert "Heads 3 to 5 share keys and values" in heads.about.text()
    rows = [heads.overview.cell_rect(0, head) for head in range(9)]
    assert [head for head in range(1, 9) if rows[head].top() > rows[head - 1].bottom() + 1] == [3, 6]
    table = saved_numbers(app, heads.save, tmp_path / "heads.csv")
    row = dict(zip(table[0], next(row for row in table if row[:2] == ["3", "4"]), strict=True))
    assert (row["key_value_group"], float(row["sink"])) == ("1", heads.scores.sink[3, 4])
    assert "● induction head" in figure_words(app, heads.save, tmp_path / "heads")


def test_the_old_picture_keeps_its_own_heading_until_the_new_one_comes(app):
    panel = opened(app)
    panel.show_text(CAT["text"], 7)
    answered(app)
    panel.show_text("Another sentence")
    panel.refresh()
    assert panel.scene.query == 7 and "«·it»" in panel.bar.heading.text()
    assert answered(app).query == 1 and "«·sentence»" in panel.bar.heading.text()


def test_a_hidden_panel_computes_nothing(app, looks):
    app.window.attention.show_text(CAT["text"])
    app.selection.select(app.ask("Hello"), 3)
    app.settle()
    assert not looks
    opened(app)
    assert answered(app) and len(looks) == 1


@pytest.mark.parametrize(("kernels", "remark"), [("native-1", ""), ("stock", "recomputed")])
def test_a_long_chat_that_left_the_cache_is_read_again_only_on_request(launch, looks, kernels, remark):
    app = launch(kernels=kernels)
    app.configure(seed=1, max_tokens=3)
    node = app.ask("cat " * 130)
    app.host.worker.submit(lambda: app.host.model.decoder.rewind(0))
    panel = opened(app)
    assert answered(app) is None and not looks
    assert "Click a word" in panel.empty.text()
    app.selection.select(node, node.reply.length - 1)
    assert answered(app) and panel.bar.why.text() == remark


def test_in_8_bit_the_same_seed_gives_the_same_reply_whether_or_not_the_panel_is_used(app, looks):
    question = "Write a story about a dragon."
    expected = app.ask(question).reply
    settings = app.session.conversation.settings
    app.workspace.new_chat()
    app.session.configure(settings)
    panel = opened(app)
    app.session.set_pace(paused=True)
    app.send(question)
    for step in range(4):
        app.until(lambda step=step: app.session.run.waiting and len(app.path[-1].reply.ids) == step)
        assert answered(app).query == app.path[-1].reply.length - 1
        assert panel.bar.heading.text().startswith("What comes") and not panel.reading.isEnabled()
        app.session.step()
    app.until(lambda: "measured when the running reply ends" in panel.heads.about.text())
    app.selection.select(app.path[-1], 9)
    for tab in (MATRIX, ARITHMETIC, CONTEXT):
        show(app, tab)
    panel.show_text(CAT["text"])
    answered(app)
    app.selection.clear()
    panel.show_text("")
    app.session.set_pace(paused=False)
    reply = app.finish().reply
    assert len(looks) >= 6
    assert [record.chosen for record in reply.records] == [record.chosen for record in expected.records]


def test_a_streaming_reply_is_followed_only_now_and_then(app):
    panel = opened(app)
    panel.bar._resting.setInterval(10**8)  # However slow the machine, the rest outlasts the reply.
    followed = set()
    panel.bar.changed.connect(lambda: followed.add(panel.bar.subject()))
    app.start_long_reply(tokens=12)
    app.until(lambda: panel.scene)
    assert len([subject for subject in followed if subject and subject.why == "newest"]) == 1
    app.session.stop()
    app.finish()
    assert answered(app).subject.why == "least certain"
