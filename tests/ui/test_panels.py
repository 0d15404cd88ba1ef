"""The panels of the Generation view, checked against the reference values and the engine's records."""

import csv
import math
import re
from collections import Counter

import ml_dtypes  # noqa: F401  It teaches NumPy the bfloat16 of the published weights.
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QImage
from safetensors import safe_open

from tests.reference import REFERENCE
from tests.ui.driver import LEFT
from tests.ui.figures import figure_words
from tokenglass.engine.sampler import Sampling
from tokenglass.ui.panels.odds_chart import CutLine
from tokenglass.ui.panels.saving import csv_bytes


def drag(app, name, fraction):
    """Drag a slider's knob to a fraction of its length."""
    slider = app.window.sampler.sliders[name]

    def knob(share):
        return QPoint(8 + round(share * (slider.width() - 16)), slider.height() // 2)

    app.qtbot.mousePress(slider, LEFT, pos=knob(slider.value() / slider.maximum()))
    app.qtbot.mouseMove(slider, knob(fraction))
    app.qtbot.mouseRelease(slider, LEFT, pos=knob(fraction))
    app.settle()


def type_into(app, box, text):
    box.selectAll()
    app.qtbot.keyClicks(box, text)
    app.qtbot.keyClick(box, Qt.Key.Key_Return)
    app.settle()


def cut_text(app):
    return next(row.text for row in app.window.next_token.chart.rows() if isinstance(row, CutLine))


@pytest.fixture
def cat(launch, fp32_folder):
    """The step after "The cat sat on the", in fp32."""
    app = launch(fp32_folder)
    app.window.new_chat(raw=True)
    app.configure(seed=1, max_tokens=1)
    app.ask("The cat sat on the")
    return app


def test_all_four_panels_are_in_view_at_first_launch(app):
    window = app.window
    assert (window.width(), window.height()) == (1280, 800)
    for panel in (window.next_token, window.sampler, window.template, window.token_ids):
        assert panel.isVisible()
        assert window.rect().contains(panel.geometry())
    assert window.sampler.presets["Balanced"].isChecked()
    assert [box.value() for box in window.sampler.boxes.values()] == [0.7, 0.9, 0, 0, 1]
    assert not window.sampler.folded.isVisible()


def test_a_finished_reply_rests_on_its_least_certain_token(app):
    reply, panel = app.ask("Tell me a joke.").reply, app.window.next_token
    record = max(reply.records, key=lambda record: record.odds.entropy)
    assert panel.why.text() == "least certain token"
    assert f"{record.odds.entropy:.2f} bits" in panel.facts.text()
    assert cut_text(app) == f"top-p keeps {record.odds.kept:,} of 49,152"
    bars = app.bars()
    assert [bar.candidate for bar in bars if bar.chosen] == [record.chosen]
    assert [bar.candidate for bar in bars[:4]] == list(record.odds.top[:4])
    assert sum(bar.p_model for bar in bars) == pytest.approx(1)
    assert sum(bar.p_sampled for bar in bars) == pytest.approx(1)
    assert app.window.token_ids.field.marked == len(reply.prompt.ids) + reply.records.index(record)


def test_the_bars_follow_a_running_reply(app):
    node = app.start_long_reply()
    assert app.window.next_token.why.text() == "newest token"
    assert next(bar.candidate for bar in app.bars() if bar.chosen) in [record.chosen for record in node.reply.records]


@pytest.mark.parametrize("case", [case for case in REFERENCE["sampling"] if case["text"] == "The cat sat on the"])
def test_the_settings_reshape_the_bars_as_transformers_would(cat, case):
    cat.click(cat.window.sampler.more)
    for name, box in cat.window.sampler.boxes.items():
        type_into(cat, box, str(case[name]))
    cat.click(cat.window.sampler.more)
    for bar, (token, probability) in zip(cat.bars()[:3], case["p_sampled"], strict=False):
        assert (bar.candidate.id, bar.p_sampled) == (token, pytest.approx(probability, abs=2e-4))
    assert int(cut_text(cat).split()[2].replace(",", "")) == pytest.approx(case["kept"], rel=1e-3)


def test_dragging_both_sliders_reshapes_the_bars_at_once(cat):
    drag(cat, "top_p", 1)
    drag(cat, "temperature", 0.75)
    sampling = cat.session.conversation.settings.sampling
    assert (sampling.temperature, sampling.top_p) == (pytest.approx(1.5, abs=0.03), 1)
    assert cat.window.sampler.boxes["temperature"].value() == sampling.temperature
    (_, first), (_, second) = REFERENCE["completions"][2]["next"][:2]
    one, two = cat.bars()[:2]
    assert one.p_model == pytest.approx(first, abs=2e-4)
    assert one.p_sampled / two.p_sampled == pytest.approx((first / second) ** (1 / sampling.temperature), rel=1e-3)
    assert cut_text(cat) == "no cut: all 49,152 are kept"
    assert "drawn with temperature 0.7, top-p 0.9" in cat.window.next_token.facts.text()

    drag(cat, "top_p", 0)
    assert cut_text(cat) == "top-p keeps 1 of 49,152"
    assert "reaches top-p 0 alone" in cat.window.next_token.note.text()
    cat.click(cat.window.sampler.presets["Greedy"])
    assert "temperature 0 always takes the likeliest" in cat.window.next_token.note.text()


def test_a_slider_moved_during_a_reply_counts_from_the_next_token(app):
    app.session.set_pace(paused=True)
    app.send("Tell me a story.")
    app.until(lambda: app.session.run.waiting)
    app.session.step()
    app.until(lambda: app.path[-1].reply.ids)
    drag(app, "temperature", 0)
    app.session.set_pace(paused=False)
    records = app.finish().reply.records
    assert [record.odds.sampling.temperature for record in records] == [0.7] + [0] * (len(records) - 1)
    assert all(record.chosen.rank == 1 for record in records[1:])


def test_a_chosen_token_far_down_is_shown_with_its_rank(app):
    app.configure(sampling=Sampling(2, 1))
    node = app.ask("Hi")
    position, record = max(enumerate(node.reply.records), key=lambda pair: pair[1].chosen.rank)
    app.selection.select(node, len(node.reply.prompt.ids) + position)
    app.settle()
    (bar,) = (bar for bar in app.bars() if bar.chosen)
    assert record.chosen.rank > 10
    assert bar.name.endswith(f"#{record.chosen.rank:,}")


@pytest.mark.parametrize(("name", "text", "limits"), [("temperature", "5", "0 to 2"), ("top_p", "-1", "0 to 1")])
def test_a_number_out_of_range_is_refused_with_its_limits(app, name, text, limits):
    type_into(app, app.window.sampler.boxes[name], text)
    assert limits in app.window.sampler.problem.text()
    assert app.session.conversation.settings.sampling == Sampling()


def test_the_seed_and_the_length_limit_can_be_typed(app):
    sampler = app.window.sampler
    app.click(sampler.more)
    type_into(app, sampler.fields["seed"], "abc")
    assert "seed must be a whole number" in sampler.problem.text()
    type_into(app, sampler.fields["seed"], "42")
    type_into(app, sampler.fields["max_tokens"], "3")
    reply = app.ask("Hi").reply
    assert (reply.options.seed, len(reply.ids), sampler.problem.isVisible()) == (42, 3, False)


def test_a_thousand_draws_are_counted_beside_the_bars(cat):
    cat.click(cat.window.next_token.draw)
    bars = cat.bars()
    assert sum(bar.draws for bar in bars) == 1000
    for bar in bars:
        assert abs(bar.draws - 1000 * bar.p_sampled) <= 6 * math.sqrt(1000 * bar.p_sampled)


def test_what_is_typed_is_tokenized_live_with_spaces_and_bytes_visible(app):
    case, field = REFERENCE["tokens"][-1], app.window.token_ids.field
    app.box.setPlainText(case["text"])
    app.until(lambda: [chip.id for chip in field.chips] == case["ids"])
    assert field.chips[0][::2] == ("typing", b"\xf0\x9f")
    assert "Typing 16" in app.window.token_ids.counts.text()
    assert app.pane.composer.cost.text().startswith("16 tokens")


def test_the_chips_tell_the_prompt_from_the_reply(app):
    app.ask(REFERENCE["chats"][0]["messages"][0]["content"])
    assert Counter(chip.section for chip in app.window.token_ids.field.chips) == {"prompt": 36, "reply": 12}
    assert "Prompt 36 + reply 12 = 48 tokens" in app.window.token_ids.counts.text()


def test_the_template_marks_each_origin_differently_and_shows_its_source(app):
    node, panel = app.ask("Hello 🦙 there"), app.window.template

    def look(text):
        form = panel.text.document().find(text).charFormat()
        return form.foreground().color().name(), form.background().color().name(), form.fontItalic(), form.fontWeight()

    assert len({look(text) for text in ("<|im_start|>", "user", "Hugging Face", "🦙 there", node.text[-12:])}) == 5
    app.click(panel.show_source)
    assert panel.source.isVisible()
    assert panel.source.toPlainText().startswith("{% for message in messages %}")


def test_a_special_token_stays_on_one_line_and_is_copied_exactly(app):
    reply, text = app.ask("Hello 🦙\x07 there").reply, app.window.template.text
    specials = [found.span() for found in re.finditer(r"<\|im_\w+\|>", text.content)]
    for width in range(150, 400, 10):
        text.setFixedWidth(width)
        app.qtbot.wait(1)
        for start, end in specials:
            first, last = (text.cursorRect(text.cursor_over((gap, gap))) for gap in (start + 1, end - 1))
            assert first.top() == last.top()
    text.setTextCursor(text.cursor_over((0, len(reply.prompt.text))))
    text.copy()
    assert len(specials) >= 5 and QGuiApplication.clipboard().text() == reply.prompt.text


def test_hidden_panels_do_no_work_and_catch_up_when_shown(app):
    app.click(app.pane.header.panels)
    reply = app.ask("Hi").reply
    window = app.window
    assert (window.token_ids.field.chips, window.template.text.toPlainText(), app.bars()) == ([], "", [])
    app.click(app.pane.header.panels)
    assert len(window.token_ids.field.chips) == reply.length


def test_the_chart_saves_as_a_picture_and_as_numbers(cat, tmp_path):
    panel = cat.window.next_token
    words = figure_words(cat, panel.save, tmp_path / "odds")
    assert all(fact in words for fact in ("Prompt The cat sat on the", "Sampled bars", "49,142 others"))
    panel.save.save_numbers(tmp_path / "odds.csv")
    cat.until(lambda: "odds.csv" in cat.notice)
    around = QImage(str(tmp_path / "odds.png")).size() / 2 - panel.chart.size()
    assert around.width() > 0 and around.height() > 0
    with (tmp_path / "odds.csv").open(encoding="utf-8-sig", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["token"], first["id"], float(first["p_model"])) == (
        " window",
        "5700",
        pytest.approx(0.0955, abs=2e-4),
    )


def test_a_token_that_looks_like_a_formula_stays_text_in_a_spreadsheet():
    assert csv_bytes([["=1+1", " -", "@a", "a=b", -1.5]]) == "\ufeff'=1+1,' -,'@a,a=b,-1.5\r\n".encode()


def test_the_pipeline_shows_the_tokens_value_at_each_stage(launch, fp32_folder, checkpoint):
    app = launch(fp32_folder)
    app.window.new_chat(raw=True)
    app.configure(sampling=Sampling(0), max_tokens=1)
    record, stages = app.ask("The capital of France is").reply.records[0], app.window.pipeline.buttons
    app.until(lambda: stages[3].value.startswith("["))
    with safe_open(checkpoint / "model.safetensors", framework="numpy") as file:
        first, second = map(float, file.get_tensor("model.embed_tokens.weight")[314, :2])
    values = [stage.value.replace("−", "-") for stage in stages]
    assert values[:4] == [
        "The capital of France is",
        "none: raw text",
        "·is  314",
        f"[{first:.2f}, {second:.2f}, …] × 576",
    ]
    assert values[5:] == [f"{record.chosen.logit:.2f}", "46.9%", "100% · 1 kept", "7042 → 20 50 61… → ·Paris"]
    app.click(stages[4])
    assert (app.window.picture.isVisible(), app.window.next_token.isVisible()) == (True, False)


def test_slow_motion_walks_through_the_pipeline(app):
    app.configure(max_tokens=3)
    app.press(Qt.Key.Key_F7, Qt.KeyboardModifier.ShiftModifier)
    app.send("Hi")
    lit = set()

    def walked():
        lit.update(place for place, stage in enumerate(app.window.pipeline.buttons) if stage.lit)
        return len(lit) >= 3 or app.session.run is None

    app.until(walked)
    assert len(lit) >= 3
