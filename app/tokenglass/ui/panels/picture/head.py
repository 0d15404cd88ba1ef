"""The board of one head: its query meets the keys, the scores become weights, and the weights blend the values."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF

from tokenglass.insight.anatomy import Head
from tokenglass.ui.panels.picture.parts import SHOWN_NUMBERS, head_part, opening_numbers, position_angle, vector_card
from tokenglass.ui.panels.picture.sketch import WIDTH, Part, Sketch
from tokenglass.ui.panels.picture.snapshot import Snapshot
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import counted, percent, signed

_KEYS, _VALUES, _STRIP = 124, 344, 104  # Where those columns start, and their width.
_TOP, _DEPTH, _RAIL = 130, 288, 468
_QUERY, _BLEND = QRectF(0, 26, WIDTH, 52), QRectF(0, 446, WIDTH, 42)
_NUMBERS = SHOWN_NUMBERS // 2


def draw_head(theme: Theme, shot: Snapshot, head: Head) -> Sketch:
    own = replace(head_part(shot, QRectF(), shot.layer, shot.head), inside=None)
    off = bool(own.component and shot.is_off(own.component))
    sketch = Sketch(theme, f"{own.name}: {'switched off' if off else 'a query picks which values to blend'}")
    _query(sketch, shot, head, own)
    _rows(sketch, shot, head, own)
    sketch.card(_BLEND, "attention")
    sketch.heading(_BLEND.adjusted(10, 7, -150, 0), "The blend", "every value times its weight, added up", "attention")
    sketch.vector(QRectF(_VALUES, _BLEND.y() + 6, _STRIP, 30), head.output[:_NUMBERS], "attention")
    text = f"The head’s result: {len(head.output)} numbers. {opening_numbers(head.output)}"
    sketch.parts.append(replace(own, name="The blend", text=text, rect=_BLEND))
    middle = _VALUES + _STRIP / 2
    sketch.line([(middle, _BLEND.bottom() + 1), (middle, 504)], sketch.ink("attention"), 1.4, arrow=True)
    widened = "a matrix widens it"
    sketch.text(QRectF(middle - 208, _BLEND.bottom() + 1, 200, 14), widened, "muted", size=9, align=RIGHT)
    vector_card(sketch, 504, "Added to the stream", head.update, "stream", own)
    keys = _KEYS + _STRIP / 2
    sketch.route = [(keys, 52, 0), (keys, _TOP + _DEPTH, 5), (_RAIL, _TOP + _DEPTH, 2), (_RAIL, 467, 1)]
    sketch.route += [(middle, 467, 1), (middle, 522, 1)]
    return sketch


def _query(sketch: Sketch, shot: Snapshot, head: Head, own: Part) -> None:
    model, token, angle = shot.step.architecture, shot.label(shot.position), position_angle(shot, shot.layer)
    sharing = model.heads // model.kv_heads
    first = shot.head // sharing * sharing
    sketch.card(_QUERY, "attention")
    sketch.text(QRectF(10, 31, 100, 14), "Query of", "attention", bold=True)
    sketch.chip(QRectF(10, 49, sketch.chip_width(token, 104), 22), token, "text")
    sketch.vector(QRectF(_KEYS, 33, _STRIP, 38), head.query[:_NUMBERS], "attention")
    shown = f"{min(_NUMBERS, model.head_size)} of {model.head_size} numbers"
    sketch.text(QRectF(244, 35, 232, 14), f"what it looks for ({shown})", "muted", size=10)
    turned = "not turned by position"
    if angle is not None:
        sketch.dial((250, 61), 5.5, angle)
        turned = f"turned by position {shot.position:,}"
    sketch.text(QRectF(244 if angle is None else 261, 54, 210, 14), turned, "muted", size=10)
    text = f"{model.head_size} numbers made from «{token}», {turned}. {opening_numbers(head.query)}"
    text += f" Heads {first} to {first + sharing - 1} share their keys and values." * (sharing > 1)
    if sharing > 1:
        shared = f"heads {first} to {first + sharing - 1} share these keys and values"
        sketch.text(QRectF(190, 80, WIDTH - 192, 14), shared, "muted", size=9, align=RIGHT)
    sketch.parts.append(replace(own, name="Query", text=text, rect=_QUERY))


def _rows(sketch: Sketch, shot: Snapshot, head: Head, own: Part) -> None:
    """The tokens that get the most weight, in the order of the text."""
    weights, middle = shot.step.row.weights[shot.layer, shot.head], _KEYS + _STRIP / 2
    sketch.line([(middle, _QUERY.bottom() + 1), (middle, 94)], sketch.ink("attention"), 1.4, arrow=True)
    for left, width, title, note in (
        (0, 112, "Token", "and its position"),
        (_KEYS, _STRIP, "Key", "what it offers"),
        (228, 48, "Score", "match"),
        (280, 60, "Weight", "softmax"),
        (_VALUES, _STRIP, "Value", "what it passes on"),
    ):
        sketch.heading(QRectF(left, 96, width, 28), title, note, align=CENTRE)
    pitch, listed = min(_DEPTH / len(head.positions), 48), weights[head.positions]
    keys, values = head.keys[:, :_NUMBERS], head.values[:, :_NUMBERS]
    for index in np.argsort(listed).tolist():  # The heavier lines lie on top.
        level, weight = _TOP + (index + 0.5) * pitch, float(listed[index])
        way = [(_VALUES + _STRIP + 5, level), (_RAIL, level), (_RAIL, _BLEND.top() - 9)]
        sketch.line(way, sketch.ink("attention", 0.25 + 0.75 * weight**0.5), 0.7 + 3.3 * weight**0.5)
    sketch.line([(_RAIL, _TOP + _DEPTH), (_RAIL, _BLEND.top())], sketch.ink("attention"), 4, arrow=True)
    for index, position in enumerate(head.positions):
        rect = QRectF(0, _TOP + index * pitch + 1, _VALUES + _STRIP + 5, pitch - 2)
        level, weight, token = rect.center().y(), float(listed[index]), shot.label(position)
        sketch.box(rect, sketch.ink("attention", 0.03 + 0.2 * weight), radius=5)
        sketch.chip(
            QRectF(4, level - 10, sketch.chip_width(token, 84), 20), token, "text" * (position == shot.position)
        )
        sketch.text(QRectF(86, level - 7, 33, 14), f"{position:,}", "muted", size=9, align=RIGHT)
        sketch.vector(QRectF(_KEYS, level - 13, _STRIP, 26), keys[index], "muted", float(np.abs(keys).max()))
        sketch.text(QRectF(228, level - 7, 42, 14), signed(float(head.scores[index]), 1), size=10, align=RIGHT)
        sketch.text(QRectF(280, level - 11, 60, 14), percent(weight), bold=weight == float(listed.max()), align=CENTRE)
        sketch.box(QRectF(284, level + 5, 52, 4), sketch.ink("attention", 0.2), radius=2)
        sketch.box(QRectF(284, level + 5, max(52 * weight, 1), 4), sketch.ink("attention"), radius=2)
        sketch.vector(QRectF(_VALUES, level - 13, _STRIP, 26), values[index], "attention", float(np.abs(values).max()))
        text = (
            f"The query and this key score {signed(float(head.scores[index]))}, which softmax makes a weight of "
            f"{percent(weight)}. A weight is where a head looks, not what mattered."
        )
        sketch.parts.append(replace(own, name=f"«{token}» at position {position:,}", text=text, rect=rect))
    if others := int(np.count_nonzero(weights)) - len(head.positions):
        rest = percent(max(float(np.delete(weights, head.positions).sum()), 1e-30))
        note = f"and {counted(others, 'other token')}, with {rest} in all"
        sketch.text(QRectF(0, _TOP + _DEPTH + 3, 340, 16), note, "muted", size=10, align=RIGHT)
