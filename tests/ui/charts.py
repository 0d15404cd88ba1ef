"""How to bring each painted chart on screen, and the figures that a screen reader must then get from it.

Each function gives the widget, and pairs of a label and a number. The numbers come from the data behind the chart.
They are called in order, in one window that has a reply with its first token selected.
"""

from itertools import accumulate

import numpy as np

from tokenglass.model.changes import Changes, Component
from tokenglass.text.pieces import piece_label
from tokenglass.ui.comparison.columns import TokenColumns
from tokenglass.ui.panels.attention import views
from tokenglass.ui.panels.attention.arcs import Arcs
from tokenglass.ui.panels.attention.arithmetic import Arithmetic
from tokenglass.ui.panels.attention.context import TintedContext
from tokenglass.ui.panels.attention.leaders import Leaders
from tokenglass.ui.panels.attention.matrix import MatrixChart
from tokenglass.ui.panels.attention.overview import Overview
from tokenglass.ui.panels.attention.shades import Legend
from tokenglass.ui.panels.chips import ChipField
from tokenglass.ui.panels.embeddings.bars import VectorBars
from tokenglass.ui.panels.embeddings.cloud import Cloud
from tokenglass.ui.panels.layers.chart import DepthChart
from tokenglass.ui.panels.layers.grid import PredictionGrid
from tokenglass.ui.panels.layers.lens_bar import PLAIN
from tokenglass.ui.panels.layers.panel import PREDICTIONS
from tokenglass.ui.panels.odds_chart import OddsChart
from tokenglass.ui.panels.picture.canvas import Canvas
from tokenglass.ui.panels.pipeline import StageButton
from tokenglass.ui.panels.tokenizer.ladder import Ladder
from tokenglass.ui.panels.tokenizer.tiles import TileField
from tokenglass.ui.panels.why.before_after import ShiftBars
from tokenglass.ui.panels.why.component_grid import ComponentGrid
from tokenglass.ui.tour.charts import Bars, LengthChart
from tokenglass.ui.tour.lessons import Chapter, Lesson

TEXT = "The cat sat on the"
WORDS = ["The", "·cat", "·sat", "·on", "·the"]
CHARTS = {}
NO_FIGURES = {
    "Chart", "TokenRows",  # Bases.
    "AttachmentButton", "ElidedButton", "ElidedLabel", "LineButton", "TermLabel", "_Picker",  # A line of text.
    "BlockCanvas", "MessageText", "TextWriter",  # A message.
    "LessonColumn", "PipelineStrip", "Swatches", "_Bar",  # Rules, a legend, and a part of Bars.
}  # fmt: skip


def shows(kind):
    return lambda function: CHARTS.setdefault(kind, function)


def opened(app, title, kind, prepare=lambda: None):
    """The panel's chart of this kind, once it is on screen."""
    app.window.show_view(title)
    prepare()
    dock = next(dock for dock in app.window.views.docks if dock.windowTitle() == title)
    app.settle()
    app.until(lambda: any(chart.isVisible() for chart in dock.findChildren(kind)))
    return next(chart for chart in dock.findChildren(kind) if chart.isVisible())


def reply(app):
    return app.path[-1].reply


@shows(OddsChart)
def odds(app):
    top = reply(app).records[0].odds.top
    pairs = [(piece_label(one.piece), number) for one in top for number in (one.p_model, one.logit)]
    return opened(app, "Next token", OddsChart, app.window.next_token.logits.click), pairs


@shows(ChipField)
def ids(app):
    prompt = reply(app).prompt
    return opened(app, "Token IDs", ChipField), list(zip(map(piece_label, prompt.pieces), prompt.ids, strict=True))


@shows(StageButton)
def stage(app):
    button = next(button for button in app.window.pipeline.buttons if button.stage.name == "Softmax")
    return button, [("", reply(app).records[0].chosen.p_model)]


@shows(ComponentGrid)
def contributions(app):
    chart, found = opened(app, "Contributions", ComponentGrid), app.window.contributions.found
    layers = found.heads.sum(axis=1) + found.feed_forward
    layer, top = int(abs(layers).argmax()), int(abs(found.feed_forward).argmax())
    return chart, [(f"Layer {layer}:", layers[layer]), (f"{top}", found.feed_forward[top])]


@shows(ShiftBars)
def before_and_after(app):
    app.session.change_model(Changes(frozenset({Component(3, 1)})))
    query = app.window.contributions.odds.query
    chart = opened(app, "Contributions", ShiftBars)
    app.until(lambda: chart.shifts and not query.pending)
    pairs = [(shift.name, p) for shift in chart.shifts for p in (shift.before, shift.after)]
    app.session.change_model(Changes())
    return chart, pairs


def attention(app, tab, kind):
    panel = app.window.attention
    chart = opened(app, "Attention", kind, lambda: (panel.show_text(TEXT), panel.pick(11, 4), panel.tabs.choose(tab)))
    return chart, list(zip(WORDS, panel.scene.row.weights[11, 4], strict=True))


for _tab, _kind in ((views.ARCS, Arcs), (views.CONTEXT, TintedContext), (views.CONTEXT, Leaders)):
    CHARTS[_kind] = lambda app, tab=_tab, kind=_kind: attention(app, tab, kind)


@shows(Legend)
def scale(app):
    chart, pairs = attention(app, views.ARCS, Arcs)[0], app.window.attention.scene.row.weights[11, 4]
    return chart.parent().legend, [("From 0", pairs[1:].max())]


@shows(MatrixChart)
def matrix(app):
    chart, last_row = attention(app, views.MATRIX, MatrixChart)
    rows = [(f"«{word}» gives", row.max()) for word, row in zip(WORDS, chart.weights, strict=True)]
    return chart, [*rows, ("«·the» gives", max(weight for _, weight in last_row))]


@shows(Arithmetic)
def arithmetic(app):
    chart = attention(app, views.ARITHMETIC, Arithmetic)[0]
    pair = chart.pair
    return chart, [("Match", pair.query @ pair.key), ("Weight", pair.weight), ("Value", pair.value[0])]


@shows(Overview)
def heads(app):
    chart = attention(app, views.ARCS, Overview)[0]
    largest = app.window.attention.scene.row.weights[:, :, 1:].max(axis=2)
    strongest = [divmod(int(index), largest.shape[1]) for index in np.argsort(-largest.ravel())[:5]]
    return chart, [(f"Layer {layer}, head {head}", largest[layer, head]) for layer, head in [(11, 4), *strongest]]


@shows(Canvas)
def picture(app):
    chart, step = opened(app, "Model", Canvas), app.window.picture.shot.step
    lengths = [("Layer 0.", np.linalg.norm(step.states[2])), ("Embedding", step.states[0][0])]
    return chart, [*lengths, ("Logits", reply(app).records[0].chosen.p_model), ("Parameters", 134_515_008)]


@shows(DepthChart)
def depth(app):
    panel = app.window.layers
    panel.lens_bar.choice.pills[PLAIN].click()
    chart = opened(app, "Layers", DepthChart)
    return chart, [(f"Layer {layer}:", p) for layer, p in enumerate(panel.step.traced.predictions.p)]


@shows(PredictionGrid)
def predictions(app):
    panel = app.window.layers
    chart = opened(app, "Layers", PredictionGrid, lambda: panel.show_view(PREDICTIONS))
    chances = enumerate(panel.step.traced.predictions.top_p)
    return chart, [(f"After layer {layer}:", p) for layer, row in chances for p in row]


@shows(VectorBars)
def vector(app):
    panel = app.window.embeddings
    chart = opened(app, "Embeddings", VectorBars, lambda: panel.show_vector("king"))
    return chart, [(f"Dimension {at} is", number) for at, number in enumerate(panel.vector.answer.vector[:90])]


@shows(Cloud)
def word_map(app):
    panel, words = app.window.embeddings, ["king", "queen", "cat", "dog"]
    chart = opened(app, "Embeddings", Cloud, lambda: panel.show_map(words))
    return chart, [(word, at) for word, place in zip(words, panel.map.answer.places, strict=True) for at in place]


@shows(TileField)
def tiles(app):
    chart = opened(app, "Tokenizer", TileField, lambda: app.window.tokenizer.show_text(TEXT))
    return chart, list(zip(WORDS, app.host.model.tokenizer.encode(TEXT), strict=True))


@shows(Ladder)
def ladder(app):
    """A word of three letters that is one token takes two merges."""
    return opened(app, "Tokenizer", Ladder, lambda: app.window.tokenizer.show_merges("cat")), [(": cat", 2)]


def taught(app, **lesson):
    tour = app.window.tour
    tour.teach([Chapter("One", [Lesson("Lesson", "An idea", (TEXT,), raw=True, max_tokens=1, **lesson)])])
    app.until(lambda: tour.runner.figures)
    return tour


@shows(Bars)
def lesson_bars(app):
    tour = taught(app, figures=["softmax"], bars={"The leader": "first_p", "The next": "second_p"})
    first, second = reply(app).records[0].odds.top[:2]
    return tour.column.bars, [("The leader", first.p_model), ("The next", second.p_model)]


@shows(LengthChart)
def lesson_plot(app):
    pairs = list(accumulate(range(1, 4 * len(WORDS) + 1)))[len(WORDS) - 1 :: len(WORDS)]
    return taught(app, figures=["square"]).column.chart, [("pairs", count / pairs[0]) for count in pairs]


@shows(TokenColumns)
def comparison(app):
    tab = taught(app, figures=["softmax"], panels=("Compare",), before=(["prompts", TEXT, "A dog"],)).panels.compare
    app.until(lambda: tab.prompts.answer)
    columns = tab.prompts.answer.columns
    return tab.prompts.chart, [(column.title, line.p) for column in columns for line in column.lines]
