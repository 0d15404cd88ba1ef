"""The numbers behind each of the panel's charts. They always include the sink."""

from tokenglass.insight.attention import Floats, Pair, select
from tokenglass.insight.heads import THRESHOLDS, HeadScores
from tokenglass.text.pieces import piece_text
from tokenglass.ui.panels.attention.scene import Scene
from tokenglass.ui.panels.saving import Table


def context_table(scene: Scene) -> Table:
    yield "position", "token", "id", "weight", "query_position", "layer", "head"
    subject = scene.subject
    for key, weight in enumerate(scene.weights.tolist()):
        yield (
            key,
            piece_text(subject.pieces[key]),
            subject.ids[key],
            weight,
            scene.query,
            *_named(scene.layer, scene.head),
        )


def overview_table(scene: Scene, scores: HeadScores | None) -> Table:
    """A mean has no group and no scores."""
    yield "layer", "head", "position", "token", "weight", "weight_on_first_token", "key_value_group", *THRESHOLDS
    layers, heads, _ = scene.row.weights.shape
    for layer in (None, *range(layers)):
        for head in (None, *range(heads)):
            key = scene.favourite(layer, head) if scene.key is None else scene.key
            weights, token = select(scene.row.table, layer, head), piece_text(scene.subject.pieces[key])
            group = None if head is None else head // scene.row.group_size
            habits: list[float | None] = [None] * len(THRESHOLDS)
            if scores and layer is not None and head is not None:
                habits = [float(scores.of(habit)[layer, head]) for habit in THRESHOLDS]
            yield *_named(layer, head), key, token, float(weights[key]), float(weights[0]), group, *habits


def matrix_table(scene: Scene, weights: Floats) -> Table:
    """A cell for a later token is empty, since it has no weight at all."""
    tokens = [piece_text(piece) for piece in scene.subject.pieces[: len(weights)]]
    yield "position", "token", *tokens
    for query, row in enumerate(weights.tolist()):
        yield query, tokens[query], *row[: query + 1], *[None] * (len(tokens) - query - 1)


def pair_table(scene: Scene, pair: Pair) -> Table:
    yield "dimension", "query", "key", "value", "score", "weight", "layer", "head", "query_position", "key_position"
    vectors = zip(pair.query.tolist(), pair.key.tolist(), pair.value.tolist(), strict=True)
    for dimension, numbers in enumerate(vectors):
        yield dimension, *numbers, pair.score, pair.weight, pair.layer, pair.head, scene.query, pair.key_position


def _named(layer: int | None, head: int | None) -> tuple[int | str, int | str]:
    return "mean" if layer is None else layer, "mean" if head is None else head
