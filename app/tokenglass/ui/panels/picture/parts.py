"""What several boards show: a head, a feed-forward part, a vector of the stream, and where position enters."""

from PySide6.QtCore import QRectF

from tokenglass.insight.attention import Floats
from tokenglass.model.changes import Component
from tokenglass.ui.panels.picture.sketch import WIDTH, Part, Sketch
from tokenglass.ui.panels.picture.snapshot import Place, Snapshot, Zoom
from tokenglass.ui.widgets.controls import RIGHT
from tokenglass.ui.widgets.wording import percent, signed

SHOWN_NUMBERS = 64


def brief(count: int) -> str:
    """Such as "103M"."""
    for unit, letter in ((10**9, "B"), (10**6, "M"), (10**3, "K")):
        if count >= unit:
            return f"{count / unit:.{int(count < 10 * unit)}f}{letter}"
    return str(count)


def favourite(shot: Snapshot, layer: int, head: int) -> tuple[int, float]:
    """The position that a head looks at most, and its weight. The first token is where spare attention drains to."""
    weights = shot.step.row.weights[layer, head]
    position = 1 + int(weights[1:].argmax()) if len(weights) > 1 else 0
    return position, float(weights[position])


def head_part(shot: Snapshot, rect: QRectF, layer: int, head: int) -> Part:
    component, (position, weight) = Component(layer, head), favourite(shot, layer, head)
    looks = f"It gives «{shot.label(position)}» {percent(weight)} of its attention"
    if position and (sink := float(shot.step.row.weights[layer, head, 0])):
        looks += f", and the first token {percent(sink)}"
    text = f"{_adds(shot, component, 2 * layer + 1)} {looks}."
    return Part(f"Head {component}", text, rect, "Attention", component, Place(Zoom.HEAD, layer, head))


def feed_forward_part(shot: Snapshot, rect: QRectF, layer: int) -> Part:
    component, neurons = Component(layer, "ff"), shot.step.architecture.intermediate
    text = f"{_adds(shot, component, 2 * layer + 2)} Its {neurons:,} neurons see this token’s vector alone."
    inside = Place(Zoom.FEED_FORWARD, layer)
    return Part(f"Feed-forward {layer}", text, rect, shares_panel(shot), component, inside)


def shares_panel(shot: Snapshot) -> str:
    """Contributions explains only a token of the chat."""
    return "Layers" if shot.subject.typed or shot.following is None else "Contributions"


def vector_card(
    sketch: Sketch, top: float, title: str, numbers: Floats, colour: str, panel: Part | None = None
) -> None:
    """A vector of the stream's width, across the board. `panel` is a part whose panel and switch it shares."""
    rect, length = QRectF(0, top, WIDTH, 36), float((numbers @ numbers) ** 0.5)
    shown = numbers[:SHOWN_NUMBERS]
    sketch.card(rect, colour)
    sketch.heading(rect.adjusted(10, 4, -290, 0), title, f"{len(shown)} of its {len(numbers):,} numbers", colour)
    sketch.vector(QRectF(196, top + 5, 196, 26), shown, colour)
    sketch.text(QRectF(394, top, 78, 36), f"length {length:,.{int(length < 1000)}f}", "muted", size=10, align=RIGHT)
    text = f"{len(numbers):,} numbers, of length {length:,.2f}. {opening_numbers(numbers)}"
    sketch.parts.append(Part(title, text, rect, panel.panel if panel else "Layers", panel.component if panel else None))


def opening_numbers(numbers: Floats) -> str:
    return f"They begin {', '.join(map(signed, numbers[:3].tolist()))}."


def position_angle(shot: Snapshot, layer: int) -> float | None:
    """How far this layer turns the fastest pair of numbers in a query, if it turns them."""
    rotary = shot.step.architecture.attention[layer].rotary
    return rotary.frequencies[0] * shot.position if rotary else None


def _adds(shot: Snapshot, component: Component, state: int) -> str:
    if shot.is_off(component):
        return "It is switched off, and adds nothing."
    return f"It adds a vector of length {shot.size(component):,.2f} to a stream of {shot.lengths[state]:,.1f}."
