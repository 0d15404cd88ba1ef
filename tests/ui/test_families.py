"""The deep panels on models that are not Llamas. tests/peers/test_families.py checks their numbers."""

import pytest

from tests.tiny_model import write_tiny_gemma, write_tiny_gpt2, write_tiny_granite, write_tiny_smollm3
from tests.ui.vocabulary.pages import opened
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.progress import unreported
from tokenglass.ui.panels.attention.views import ARITHMETIC, CONTEXT, MATRIX

TEXT = "The cat sat on the mat because it was tired"


@pytest.fixture
def open_tiny(launch, tmp_path, checkpoint):
    def open_window(write):
        return launch(store.install(resolve(str(write(tmp_path / "model", checkpoint))), "int8", unreported))

    return open_window


def attention(app):
    app.window.show_view("Attention")
    panel = app.window.attention
    panel.show_text(TEXT)
    app.until(lambda: panel.scene)
    return panel


def arithmetic(app, panel, key):
    panel.pick(0, 1)
    panel.pick_key(key)
    panel.tabs.choose(ARITHMETIC)
    chart = panel.views.arithmetic
    app.until(lambda: chart.pair and chart.pair.key_position == key)
    return chart


def check_layers_and_embeddings(app):
    app.window.show_view("Layers")
    layers = app.window.layers
    layers.show_text(TEXT)
    app.until(lambda: layers.step)
    assert len(layers.step.traced.predictions.rank) == 2
    layers.show_word("light", "Turn on the light", "This weight is very light")
    app.until(lambda: layers.parting)
    words = layers.outcome.text()
    assert "32 numbers" in opened(app, app.window.embeddings).heading.text()
    return words


def test_gemma_shows_what_its_sliding_window_hides(open_tiny):
    app = open_tiny(write_tiny_gemma)
    panel = attention(app)
    assert "In 1 of the 2 layers a sliding window hides all but the last 4 tokens" in panel.views.explanation.text()
    panel.pick(0, None)
    panel.tabs.choose(CONTEXT)
    app.until(lambda: panel.scene.layer == 0)
    assert "left the sliding window" in panel.views.context.tip(5)
    assert "of the attention" in panel.views.context.tip(6)
    panel.tabs.choose(MATRIX)
    app.until(panel.views.matrix.isVisible)
    assert "left the sliding window" in panel.views.matrix.tip(panel.views.matrix.cell_rect(8, 4).center())
    assert arithmetic(app, panel, 5).steps()[2][2] == "0%"
    _, score, weight, _ = arithmetic(app, panel, 6).steps()
    assert score[1].endswith("√24") and weight[1].startswith("softmax of 4 scores")
    assert "starts the same in both" in check_layers_and_embeddings(app)


def test_gpt2_is_said_to_add_its_positions_and_not_to_rotate(open_tiny):
    app = open_tiny(write_tiny_gpt2)
    app.configure(max_tokens=2)
    assert app.ask(TEXT).reply.prompt.raw
    chart = arithmetic(app, attention(app), 1)
    tip = chart.tip(chart._strip(0).center())
    assert tip.startswith("Query, number") and "rotation" not in tip
    assert "differing only by its position" in check_layers_and_embeddings(app)


def test_granite_shows_its_own_scale_for_the_scores(open_tiny):
    app = open_tiny(write_tiny_granite)
    chart = arithmetic(app, attention(app), 1)
    assert chart.steps()[1][1] == "the match ÷ 64, this model’s own scale"
    assert chart.pair.score == pytest.approx(chart.pair.product / 64)
    assert "starts the same in both" in check_layers_and_embeddings(app)


def test_smollm3_says_which_layers_do_not_rotate(open_tiny):
    app = open_tiny(write_tiny_smollm3)
    panel = attention(app)
    chart = arithmetic(app, panel, 1)
    query = chart._strip(0).center()
    assert "This layer does not turn it" in chart.tip(query)
    panel.pick(1, 1)
    app.until(lambda: chart.pair.layer == 1)
    assert "After the rotation" in chart.tip(query)


def test_a_graph_that_hides_its_insides_has_the_reason_shown_in_place(open_tiny, monkeypatch):
    app = open_tiny(write_tiny_gpt2)
    model, reason = app.host.model, "This graph gives only logits."
    for decoder in (model.decoder, model.decoder.scratch):
        monkeypatch.setattr(decoder, "opaque", reason)
    (model.folder / "config.json").unlink()
    for name, panel in (("Attention", app.window.attention), ("Layers", app.window.layers)):
        app.window.show_view(name)
        panel.show_text(TEXT)
        app.until(lambda panel=panel: panel.empty.text() == reason)
    assert not app.notice
