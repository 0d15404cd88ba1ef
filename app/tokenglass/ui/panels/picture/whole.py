"""The board of the whole model: tokens, embedding, the stream through the stack, logits, the draw and the loop."""

import numpy as np
from PySide6.QtCore import QRectF

from tokenglass.engine.graphs.protocol import AFTER_ATTENTION, AFTER_LAYER
from tokenglass.insight.anatomy import count_parameters
from tokenglass.model.changes import Component
from tokenglass.ui.panels.picture.parts import brief, feed_forward_part, head_part, opening_numbers, position_angle
from tokenglass.ui.panels.picture.sketch import Part, Sketch
from tokenglass.ui.panels.picture.snapshot import Place, Snapshot, Zoom
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted, percent, signed

_EDGE, _LOOP = 448, 463  # The right of the stack, and of the way back.
_TOP, _DEPTH = 138, 232  # The stack's.
_HEADS, _STREAM, _BARS = QRectF(40, _TOP, 192, _DEPTH), QRectF(246, _TOP, 72, _DEPTH), QRectF(332, _TOP, 116, _DEPTH)
_MIDDLE = _STREAM.center().x()
_STRANDS = 12
_ODDS, _DRAW = QRectF(0, 396, 330, 100), QRectF(346, 396, 102, 100)


def draw_whole(theme: Theme, shot: Snapshot) -> Sketch:
    sketch = Sketch(theme, f"{shot.title}: a transformer of {counted(shot.step.architecture.layers, 'layer')}")
    end = _tokens(sketch, shot)
    _embedding(sketch, shot)
    _stack(sketch, shot)
    _stream(sketch, shot)
    _position(sketch, shot)
    _odds(sketch, shot)
    _draw(sketch, shot, end)
    _parameters(sketch, shot)
    level = _DRAW.center().y()
    sketch.route = [(_MIDDLE, 37, 0), (_MIDDLE, _TOP, 2), (_MIDDLE, _TOP + _DEPTH, 8), (_MIDDLE, level, 2)]
    sketch.route += [(_LOOP, level, 2), (_LOOP, 37, 2), (end, 37, 1)]
    return sketch


def layer_row(shot: Snapshot) -> QRectF:
    """Where the open layer is. Nothing else on this board depends on which one that is."""
    pitch = _DEPTH / shot.step.architecture.layers
    return QRectF(_HEADS.x() - 2, _TOP + shot.layer * pitch, _EDGE - _HEADS.x() + 4, pitch)


def _tokens(sketch: Sketch, shot: Snapshot) -> float:
    """The last one stands over the stream. Gives where the row ends."""
    last = shot.label(shot.position)
    width = sketch.chip_width(last, 96)
    chip = QRectF(_MIDDLE - width / 2, 26, width, 22)
    sketch.chip(chip, last, "text")
    left, first = chip.left(), shot.position
    while first and (width := sketch.chip_width(shot.label(first - 1), 96)) + 3 <= left - 62:
        left, first = left - width - 3, first - 1
        sketch.chip(QRectF(left, 26, width, 22), shot.label(first))
    sketch.text(QRectF(0, 26, 50, 22), "Tokens", bold=True)
    if first:
        sketch.text(QRectF(left - 14, 26, 12, 22), "…", "muted", align=CENTRE)
    text = f"The model reads «{last}», at position {shot.position:,}. What it needs of earlier tokens is in its cache."
    sketch.parts.append(Part("Tokens", text, QRectF(0, 24, chip.right() + 2, 26), "Token IDs"))
    following = QRectF(chip.right() + 3, 26, sketch.chip_width(shot.following or "?", 96), 22)
    sketch.chip(following, shot.following or "?", "sampled", dashed=True)
    return following.right()


def _embedding(sketch: Sketch, shot: Snapshot) -> None:
    model, rect, state = shot.step.architecture, QRectF(0, 60, _EDGE, 36), shot.step.states[0]
    row = f"row {shot.subject.ids[shot.position]:,} of a table of {model.vocabulary:,}"
    sketch.line([(_MIDDLE, 49), (_MIDDLE, 60)], sketch.ink("muted"), arrow=True)
    sketch.card(rect, "vocabulary")
    sketch.heading(rect.adjusted(10, 4, -210, 0), "Embedding", row, "vocabulary")
    sketch.vector(QRectF(_STREAM.x(), 65, _STREAM.width(), 26), state[:_STRANDS], "vocabulary")
    if not model.family.names.positions:
        sketch.text(QRectF(_BARS.x(), 60, 110, 36), f"{model.hidden:,} numbers", "muted", size=10)
    text = f"The token becomes {model.hidden:,} numbers: {row}. {opening_numbers(state)}"
    sketch.parts.append(Part("Embedding", text, rect, "Embeddings"))


def _stack(sketch: Sketch, shot: Snapshot) -> None:
    """A row for each layer. Its heads and its feed-forward part are measured against the stream that they add to."""
    model, step = shot.step.architecture, shot.step
    lengths = np.clip(shot.lengths, 1e-30, None)
    heads = step.head_sizes / lengths[AFTER_ATTENTION, None]
    bars = np.linalg.norm(step.updates[:, 1], axis=1) / lengths[AFTER_LAYER]
    most, longest = float(heads.max()) or 1, float(bars.max()) or 1
    pitch, width = _DEPTH / model.layers, _HEADS.width() / model.heads
    gap, every = min(pitch / 5, 6), 1 if pitch >= 12 else 5 if pitch >= 3 else 20
    sketch.text(QRectF(40, 104, 70, 14), "Attention", "attention", bold=True)
    sketch.text(QRectF(110, 104, 122, 14), f"{counted(model.heads, 'head')} a layer", "muted", size=10, align=RIGHT)
    sketch.heading(QRectF(332, 104, 128, 28), "Feed-forward", f"{model.intermediate:,} neurons a layer", "feed_forward")
    sketch.text(QRectF(6, 102, 14, 34), "layer", "muted", size=9, align=CENTRE, upwards=True)
    cells, off = [], []
    for layer in range(model.layers):
        top = _TOP + layer * pitch
        for head in range(model.heads):
            cell = QRectF(_HEADS.x() + head * width, top, width, pitch)
            inner = cell.adjusted(min(width / 16, 2), gap / 2, -min(width / 16, 2), -gap / 2)
            cells.append((inner, sketch.tint("attention", float(heads[layer, head]) / most)))
            sketch.parts.append(head_part(shot, cell, layer, head))
            off += [inner] * shot.is_off(Component(layer, head))
        track = QRectF(_BARS.x(), top + gap / 2, _BARS.width(), pitch - gap)
        bar = QRectF(track.x(), track.y(), track.width() * bars[layer] / longest, track.height())
        cells += [(track, sketch.ink("feed_forward", 0.1)), (bar, sketch.ink("feed_forward", 0.8))]
        sketch.parts.append(feed_forward_part(shot, QRectF(_BARS.x(), top, _BARS.width(), pitch), layer))
        off += [QRectF(track.x(), track.y(), 12, track.height())] * shot.is_off(Component(layer, "ff"))
        if layer % every == 0 or (layer == model.layers - 1 and layer % every * pitch >= 12):
            sketch.text(QRectF(0, top, 20, pitch), str(layer), "muted", size=9, align=RIGHT)
    sketch.cells(cells)
    for tip, reach, colour in ((_STREAM.left() - 1, 11, "attention"), (_STREAM.right() + 1, -11, "feed_forward")):
        tips = [(tip, _TOP + (layer + 0.5) * pitch) for layer in range(model.layers)]
        sketch.pointers(tips, reach, min(pitch / 4, 3), sketch.ink(colour, 0.6))
    for rect in off:
        sketch.cross_out(rect)
    legend = _TOP + _DEPTH + 3
    sketch.ramp(QRectF(_HEADS.x() + 1, legend + 4, 32, 6), "attention")
    sketch.text(QRectF(78, legend, 166, 14), f"adds 0 to {most:.0%} of the stream", "muted", size=9)
    sketch.text(QRectF(_BARS.x(), legend, _BARS.width(), 14), f"adds 0 to {longest:.0%}", "muted", size=9, align=RIGHT)


def _stream(sketch: Sketch, shot: Snapshot) -> None:
    """Its first few numbers after every half of a layer, against the typical size of that vector's numbers."""
    model, states = shot.step.architecture, shot.step.states[1:]
    typical = np.median(np.abs(states), axis=1, keepdims=True).clip(1e-30)
    height, width = _DEPTH / len(states), _STREAM.width() / _STRANDS
    sketch.line([(_MIDDLE, 97), (_MIDDLE, 104)], sketch.ink("stream"))
    for line, word in enumerate(("Residual", "stream")):
        sketch.text(QRectF(240, 105 + 13 * line, 84, 14), word, "stream", bold=True, align=CENTRE)
    sketch.cells(
        [
            (
                QRectF(_STREAM.x() + strand * width + 0.4, _TOP + index * height, width - 0.8, height + 0.6),
                sketch.ink("stream", 0.1 + 0.9 * value) if value >= 0 else sketch.ink("faint", 0.1 - 0.7 * value),
            )
            for index, row in enumerate(np.tanh(states[:, :_STRANDS] / typical / 2).tolist())
            for strand, value in enumerate(row)
        ]
    )
    bottom = _TOP + _DEPTH
    sketch.line([(_MIDDLE, bottom + 3), (_MIDDLE, _ODDS.top())], sketch.ink("stream"), 1.6, arrow=True)
    for left, colour, sign in ((_STREAM.x(), "stream", "+"), (_STREAM.right() - 20, "faint", "−")):
        sketch.cells([(QRectF(left + 1, bottom + 7, 8, 6), sketch.ink(colour))])
        sketch.text(QRectF(left + 11, bottom + 3, 10, 14), sign, "muted", size=9)
    steering = shot.subject.changes.steering
    for layer in range(model.layers):
        rect = QRectF(_STREAM.x(), _TOP + 2 * layer * height, _STREAM.width(), 2 * height)
        steered = bool(steering and steering.layer == layer)
        if steered:
            sketch.box(rect, None, sketch.ink("changed"), 1.5)
        text = (
            f"The stream’s length goes from {shot.lengths[2 * layer]:,.1f} to {shot.lengths[2 * layer + 2]:,.1f}. "
            f"The stripes are {_STRANDS} of its {model.hidden:,} numbers.{' It is steered here.' * steered}"
        )
        sketch.parts.append(Part(f"Layer {layer}", text, rect, "Layers", Component(layer), Place(Zoom.LAYER, layer)))


def _position(sketch: Sketch, shot: Snapshot) -> None:
    """It is added to the embedding, or it turns the queries and keys of some layers."""
    model, name = shot.step.architecture, f"position {shot.position:,}"
    angles = {layer: angle for layer in range(model.layers) if (angle := position_angle(shot, layer)) is not None}
    if model.family.names.positions:
        rect = QRectF(_BARS.x() - 8, 68, 118, 20)
        sketch.box(rect, sketch.ink("surface"), sketch.ink("muted"), 10)
        sketch.text(rect, f"+ {name}", size=10, align=CENTRE)
        text = f"A learned vector for {name} is added to the embedding. The layers get no other word of order."
        sketch.parts.append(Part("Position", text, rect, "Embeddings"))
    elif angles:
        pitch, rect = _DEPTH / model.layers, QRectF(22, 117, 214, 17)
        sketch.line([(30, 125), (30, _TOP + (max(angles) + 0.5) * pitch)], sketch.ink("faint"), 0.8)
        for layer in angles:
            sketch.disc((30, _TOP + (layer + 0.5) * pitch), min(1.7, pitch / 3), sketch.ink("muted"))
        sketch.dial((30, 125), 5.5, next(iter(angles.values())))
        sketch.text(QRectF(40, 118, 196, 14), f"{name} enters here", "muted", size=10)
        where = "every layer" if len(angles) == model.layers else f"{len(angles)} of the {model.layers} layers"
        text = f"In {where}, queries and keys are turned by angles that grow with position. This is {name}."
        sketch.parts.append(Part("Position", text, rect, "Attention"))


def _odds(sketch: Sketch, shot: Snapshot) -> None:
    vocabulary, changed = shot.step.architecture.vocabulary, shot.altered
    sketch.card(_ODDS, "model")
    top = _ODDS.top()
    sketch.text(QRectF(10, top + 5, 140, 14), "Logits and softmax", "model", bold=True)
    note = "changed (a line: as it was)" if changed else f"{vocabulary:,} tokens are scored"
    sketch.text(QRectF(150, top + 5, 172, 14), note, "changed" if changed else "muted", size=10, align=RIGHT)
    for index, outcome in enumerate(shot.outcomes):
        line = top + 24 + 18 * index
        sketch.text(QRectF(10, line, 92, 16), outcome.label, mono=True, bold=outcome.label == shot.following)
        sketch.text(QRectF(102, line, 42, 16), signed(outcome.logit, 1), "muted", size=10, align=RIGHT)
        sketch.box(QRectF(152, line + 4, 120, 8), sketch.ink("model", 0.16), radius=2)
        sketch.box(QRectF(152, line + 4, max(120 * outcome.p, 1), 8), sketch.ink("model"), radius=2)
        if outcome.p_real is not None:
            sketch.cells([(QRectF(151.3 + 120 * outcome.p_real, line + 1, 1.4, 14), sketch.ink("text"))])
        sketch.text(QRectF(272, line, 50, 16), percent(max(outcome.p, 1e-30)), size=10, align=RIGHT)
    listed = (
        f"«{one.label}» {percent(max(one.p, 1e-30))}"
        + ("" if one.p_real is None else f" (was {percent(max(one.p_real, 1e-30))})")
        for one in shot.outcomes
    )
    text = f"Softmax turns the scores into odds: {', '.join(listed)}."
    sketch.parts.append(Part("Logits", text, _ODDS, "Layers" if shot.subject.typed else "Next token"))


def _draw(sketch: Sketch, shot: Snapshot, end: float) -> None:
    record, token, level = shot.record, shot.following, _DRAW.center().y()
    if record and not record.forced and not record.odds.sampling.temperature:
        notes = "the likeliest,", "at temperature 0"
    elif record and not record.forced:
        drawn = f"chance {percent(record.chosen.p_sampled)}", f"among {record.odds.kept:,} kept"
        notes = drawn if record.odds.kept > 1 else ("the only one", "that was kept")
    elif record:
        notes = "chosen", "by hand"
    elif token is None:
        notes = "not made", "yet"
    else:
        notes = ("given,", "not drawn") if shot.subject.position < shot.subject.given else ("made before", "the change")
    sketch.line([(_ODDS.right() + 1, level), (_DRAW.left(), level)], sketch.ink("muted"), arrow=True)
    sketch.card(_DRAW, "sampled")
    sketch.text(QRectF(_DRAW.x(), _DRAW.y() + 5, _DRAW.width(), 14), "The draw", "sampled", bold=True, align=CENTRE)
    width = sketch.chip_width(token or "?", _DRAW.width() - 10)
    sketch.chip(QRectF(_DRAW.center().x() - width / 2, level - 18, width, 24), token or "?", "sampled")
    for line, note in enumerate(notes):
        place = QRectF(_DRAW.x() + 2, level + 14 + 13 * line, _DRAW.width() - 4, 14)
        sketch.text(place, note, "muted", size=10, align=CENTRE)
    way = [(_DRAW.right() + 1, level), (_LOOP, level), (_LOOP, 37), (end + 2, 37)]
    sketch.line(way, sketch.ink("sampled"), 1.4, arrow=True)
    again = "the new token joins the text, and the model runs again"
    sketch.text(QRectF(_LOOP + 3, 60, 14, 370), again, "sampled", size=10, align=CENTRE, upwards=True)
    outcome = f"«{token}»: {' '.join(notes)}" if token else "not made yet"
    text = f"The sampler picks one token by these odds, and it joins the text. Here: {outcome}."
    sketch.parts.append(Part("The draw", text, _DRAW, "Sampler"))


def _parameters(sketch: Sketch, shot: Snapshot) -> None:
    model, counts = shot.step.architecture, count_parameters(shot.step.architecture)
    shares = [
        ("embedding", counts.embedding + counts.positions, "vocabulary"),
        ("attention", counts.attention * model.layers, "attention"),
        ("feed-forward", counts.feed_forward * model.layers, "feed_forward"),
        *[("logits", counts.head, "model")] * bool(counts.head),
    ]
    sketch.text(QRectF(0, 505, 124, 14), f"{brief(model.parameters)} parameters", bold=True)
    left, legend = 126.0, 0.0 if counts.head else 126.0
    for name, count, colour in shares:
        width = (_EDGE + 2 - 126) * count / model.parameters
        sketch.box(QRectF(left, 508, max(width - 2, 1), 8), sketch.ink(colour, 0.85), radius=2)
        words = f"{name} {brief(count)}"
        sketch.disc((legend + 3.5, 530), 3.5, sketch.ink(colour, 0.85))
        sketch.text(QRectF(legend + 10, 523, 130, 14), words, "muted", size=10)
        left, legend = left + width, legend + sketch.measure(words, 10) + 18
    listed = ", ".join(f"{name} {count:,}" for name, count, _ in shares)
    text = f"{model.parameters:,} in all: {listed}, norms {counts.norms:,}."
    tied = " The logits reuse the embedding." * model.tied
    sketch.parts.append(Part("Parameters", text + tied, QRectF(0, 503, _EDGE, 36), "Embeddings"))
