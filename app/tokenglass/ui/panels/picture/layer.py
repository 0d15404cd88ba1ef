"""The board of one layer: attention and the feed-forward part each read the stream, and add to it."""

import math

import numpy as np
from PySide6.QtCore import QRectF

from tokenglass.insight.anatomy import Neurons, count_parameters
from tokenglass.model.changes import Component
from tokenglass.ui.panels.picture.parts import (
    brief,
    favourite,
    feed_forward_part,
    head_part,
    position_angle,
    vector_card,
)
from tokenglass.ui.panels.picture.sketch import Part, Sketch
from tokenglass.ui.panels.picture.snapshot import Snapshot, Zoom
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import percent

_STREAM = 24  # Its middle.
_ATTENTION, _FEED_FORWARD = QRectF(118, 72, 362, 244), QRectF(118, 326, 362, 168)
_BRANCH = 20  # From a block's edge to where it reads or adds.
_FAINTEST = 0.03


def draw_layer(theme: Theme, shot: Snapshot, neurons: Neurons) -> Sketch:
    layer, states = shot.layer, shot.step.states
    sketch = Sketch(theme, f"Layer {layer}: two parts read the stream and add to it")
    sketch.box(QRectF(_STREAM - 11, 58, 22, 450), sketch.ink("stream", 0.16), radius=0)
    sketch.line([(_STREAM, 62), (_STREAM, 504)], sketch.ink("stream"), 2, arrow=True)
    sketch.text(QRectF(_STREAM + 14, 130, 14, 130), "residual stream", "stream", size=10, align=CENTRE, upwards=True)
    whole = Part("", "", QRectF(), "Layers", Component(layer))
    vector_card(sketch, 26, "The stream comes in", states[2 * layer], "stream", whole)
    _attention(sketch, shot)
    _feed_forward(sketch, shot, neurons)
    steering = shot.subject.changes.steering
    leaving = "Steered, it goes on" if steering and steering.layer == layer else "The stream goes on"
    vector_card(sketch, 504, leaving, states[2 * layer + 2], "stream", whole)
    sketch.route = [(_STREAM, 44, 0)]
    for block in (_ATTENTION, _FEED_FORWARD):
        reads, adds, middle = block.top() + _BRANCH, block.bottom() - _BRANCH, block.left()
        sketch.route += [(_STREAM, reads, 1), (middle, reads, 1), (middle, adds, 3), (_STREAM, adds, 1)]
    sketch.route.append((_STREAM, 522, 1))
    return sketch


def _block(sketch: Sketch, rect: QRectF, title: str, colour: str, parameters: int, size: float) -> None:
    """A card, with the branch that reads the stream through a norm and the branch that adds to it."""
    reads, adds, ink = rect.top() + _BRANCH, rect.bottom() - _BRANCH, sketch.ink(colour)
    sketch.card(rect, colour)
    sketch.text(QRectF(rect.x() + 10, rect.y() + 6, 150, 14), title, colour, bold=True)
    count = f"{brief(parameters)} parameters"
    sketch.text(QRectF(rect.right() - 130, rect.y() + 6, 120, 14), count, "muted", size=10, align=RIGHT)
    sketch.line([(_STREAM, reads), (rect.left(), reads)], sketch.ink("stream"), 1.4, arrow=True)
    sketch.disc((_STREAM, reads), 3.5, sketch.ink("stream"))
    norm = QRectF(54, reads - 8, 42, 16)
    sketch.box(norm, sketch.ink("surface"), sketch.ink("stream", 0.6), 8)
    sketch.text(norm, "norm", "muted", size=10, align=CENTRE)
    sketch.text(QRectF(44, reads - 23, 62, 14), "reads", "muted", size=10, align=CENTRE)
    sketch.line([(rect.left(), adds), (_STREAM + 10, adds)], ink, 1.8, arrow=True)
    sketch.text(QRectF(38, adds - 17, 78, 14), f"adds {size:,.{int(size < 1000)}f}", colour, size=10, align=CENTRE)
    sketch.disc((_STREAM, adds), 9, sketch.ink("surface"), ink)
    sketch.line([(_STREAM - 4.5, adds), (_STREAM + 4.5, adds)], ink, 1.6)
    sketch.line([(_STREAM, adds - 4.5), (_STREAM, adds + 4.5)], ink, 1.6)


def _attention(sketch: Sketch, shot: Snapshot) -> None:
    model, layer, rect = shot.step.architecture, shot.layer, _ATTENTION
    size, sharing = shot.size(Component(layer)), model.heads // model.kv_heads
    _block(sketch, rect, "Attention", "attention", count_parameters(model).attention, size)
    note = f"Where each head looks most{', the first token aside' * bool(shot.position)}"
    sketch.text(QRectF(rect.x() + 10, rect.y() + 20, 342, 14), note, "muted", size=10)
    by_rows = 3 <= sharing <= 4 and model.kv_heads <= 8
    columns = sharing if by_rows else min(model.heads, 4 if model.heads <= 40 else 8)
    width, height = 346 / columns, 168 / math.ceil(model.heads / columns)
    most = float(shot.step.head_sizes[layer].max()) or 1
    for head in range(model.heads):
        cell = QRectF(rect.x() + 8 + head % columns * width, rect.y() + 37 + head // columns * height, width, height)
        _tile(sketch, shot, cell.adjusted(2, 2, -2, -2), head, most)
    legend, angle = rect.bottom() - 36, position_angle(shot, layer)
    shared = "each row shares keys and values" if by_rows else f"{sharing} heads share keys and values"
    sketch.box(QRectF(rect.x() + 10, legend + 6, 14, 3), sketch.ink("attention"), radius=1.5)
    sketch.text(QRectF(rect.x() + 30, legend, 130, 14), "how much it adds", "muted", size=10)
    sketch.text(QRectF(rect.x() + 150, legend, 202, 14), shared * (sharing > 1), "muted", size=10, align=RIGHT)
    turned = "Position does not enter in this layer"
    if angle is not None:
        sketch.dial((rect.x() + 17, legend + 23), 5.5, angle)
        turned = f"position {shot.position:,} turns the queries and keys"
    window = model.attention[layer].window
    sketch.text(QRectF(rect.x() + 30, legend + 16, 322, 14), turned, "muted", size=10)
    text = (
        f"Its {model.heads} heads together add a vector of length {size:,.2f}, made from earlier tokens and this one."
    )
    text += f" They see only the last {window:,} tokens." if window else ""
    sketch.parts.append(Part(f"Attention {layer}", text, QRectF(rect.x(), rect.y(), rect.width(), 36), "Attention"))


def _tile(sketch: Sketch, shot: Snapshot, tile: QRectF, head: int, most: float) -> None:
    component, (position, weight) = Component(shot.layer, head), favourite(shot, shot.layer, head)
    off, inner = shot.is_off(component), tile.adjusted(5, 0, -5, -3)
    edge = sketch.ink("changed") if off else sketch.ink("attention", 0.3)
    sketch.box(tile, sketch.ink("changed_fill" if off else "surface"), edge, 4, dashed=off)
    bar = (tile.width() - 8) * shot.size(component) / most
    roomy = tile.height() >= 29
    lift, thickness = (6, 3) if roomy else (3, 2)
    sketch.box(
        QRectF(tile.x() + 4, tile.bottom() - lift, bar, thickness), sketch.ink("attention"), radius=thickness / 2
    )
    token = "off" if off else shot.label(position)
    if roomy:
        upper = QRectF(inner.x(), inner.center().y() - 13, inner.width(), 12)
        sketch.text(upper, str(head), "attention", size=9, bold=True)
        sketch.text(upper, percent(weight) * (not off), "muted", size=9, align=RIGHT)
        sketch.text(upper.translated(0, 12), token, size=11, mono=True)
    else:
        sketch.text(inner, str(head), "attention", size=8, bold=True)
        sketch.text(inner.adjusted(16, 0, 0, 0), token, size=9, mono=True)
    sketch.parts.append(head_part(shot, tile, shot.layer, head))
    if head == shot.head and shot.asked.zoom != Zoom.FEED_FORWARD:
        sketch.opening = tile


def _feed_forward(sketch: Sketch, shot: Snapshot, neurons: Neurons) -> None:
    model, rect, component = shot.step.architecture, _FEED_FORWARD, Component(shot.layer, "ff")
    _block(sketch, rect, "Feed-forward", "feed_forward", count_parameters(model).feed_forward, shot.size(component))
    note = f"Its {model.intermediate:,} neurons see this token’s vector alone"
    sketch.text(QRectF(rect.x() + 10, rect.y() + 20, 342, 14), note, "muted", size=10)
    field, most = QRectF(rect.x() + 10, rect.y() + 39, 342, 106), float(neurons.sizes.max())
    columns = math.ceil(math.sqrt(model.intermediate * field.width() / field.height()))
    width, height = field.width() / columns, field.height() / math.ceil(model.intermediate / columns)
    if shot.is_off(component):
        sketch.box(field, sketch.ink("changed_fill"), sketch.ink("changed"), 4, dashed=True)
        sketch.text(field, "switched off", "changed", align=CENTRE)
    else:
        sketch.box(field.adjusted(-1, -1, 1, 1), sketch.ink("surface"), radius=2)
        shares, cells = neurons.sizes / (most or 1), []
        for neuron in np.flatnonzero(shares > _FAINTEST).tolist():
            left, top = field.x() + neuron % columns * width, field.y() + neuron // columns * height
            cells.append((QRectF(left, top, width * 0.82, height * 0.82), sketch.tint("feed_forward", shares[neuron])))
        sketch.cells(cells)
    sketch.ramp(QRectF(field.x(), field.bottom() + 9, 32, 6), "feed_forward")
    legend = f"each square is a neuron, which adds 0 to {most:,.2f}"
    sketch.text(QRectF(field.x() + 38, field.bottom() + 5, 300, 14), legend, "muted", size=10)
    sketch.parts.append(feed_forward_part(shot, rect, shot.layer))
    if shot.asked.zoom == Zoom.FEED_FORWARD:
        sketch.opening = rect
