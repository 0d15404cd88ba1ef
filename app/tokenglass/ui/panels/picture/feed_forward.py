"""The board of one feed-forward part: its most active neurons, and the tokens that each pushes up."""

from dataclasses import replace

from PySide6.QtCore import QRectF

from tokenglass.insight.anatomy import CANDIDATES, Neurons, Pushes
from tokenglass.ui.panels.picture.parts import feed_forward_part, vector_card
from tokenglass.ui.panels.picture.sketch import WIDTH, Sketch
from tokenglass.ui.panels.picture.snapshot import Snapshot
from tokenglass.ui.widgets.controls import CENTRE, RIGHT
from tokenglass.ui.widgets.theme import Theme
from tokenglass.ui.widgets.wording import with_sign

_IN, _NEURON, _CHIPS, _OUT = 12, 46, 132, 468  # From left to right.
_TOP, _PITCH, _CHIP = 106, 46, 80


def draw_feed_forward(theme: Theme, shot: Snapshot, neurons: Neurons, pushes: Pushes) -> Sketch:
    own, layer = replace(feed_forward_part(shot, QRectF(), shot.layer), inside=None), shot.layer
    sketch = Sketch(theme, f"{own.name}: each neuron adds a direction of its own")
    vector_card(sketch, 26, "Read from the stream", shot.step.states[2 * layer + 1], "stream", own)
    count = len(neurons.sizes)
    among = f"all {len(shot.step.logits):,}" if pushes.whole_vocabulary else f"this step’s {CANDIDATES} likeliest"
    if neurons.strongest:
        sketch.heading(QRectF(28, 72, 104, 28), "Most active", f"of {count:,} neurons", "feed_forward")
        sketch.heading(QRectF(_CHIPS + 4, 72, 326, 28), "The logits that each pushes up most", f"among {among} tokens")
        others = f"and {count - len(neurons.strongest):,} other neurons"
        sketch.text(QRectF(0, 480, _OUT - 12, 16), others, "muted", size=10, align=RIGHT)
        sketch.line([(_OUT, 490), (_OUT, 504)], sketch.ink("feed_forward"), 3.7, arrow=True)
    else:
        sketch.text(
            QRectF(0, 240, WIDTH, 60), "It is switched off, so no neuron adds anything.", "changed", align=CENTRE
        )
    for index, neuron in reversed(list(enumerate(neurons.strongest))):  # The heavier lines lie on top.
        level, share = _TOP + (index + 0.5) * _PITCH, float(neurons.sizes[neuron] / neurons.sizes.max())
        ink = sketch.ink("feed_forward", 0.3 + 0.7 * share)
        sketch.line([(_IN, 63), (_IN, level), (_NEURON, level)], sketch.ink("stream", 0.6))
        sketch.line([(_OUT - 14, level), (_OUT, level), (_OUT, 494)], ink, 0.7 + 3 * share)
    for index, neuron in enumerate(neurons.strongest):
        level, size = _TOP + (index + 0.5) * _PITCH, float(neurons.sizes[neuron])
        rect, share = QRectF(26, level - 21, _OUT - 38, 42), size / float(neurons.sizes.max())
        sketch.box(rect, sketch.ink("feed_forward", 0.07), radius=7)
        sketch.disc((_NEURON, level), 15, sketch.ink("surface"), sketch.ink("feed_forward", 0.35))
        sketch.disc((_NEURON, level), 15 * share**0.5, sketch.tint("feed_forward", share))
        sketch.heading(QRectF(67, level - 14, 68, 28), f"#{neuron}", f"adds {size:,.{2 if size < 100 else 0}f}")
        pushed = [pair for pair in zip(shot.pushed[index], pushes.amounts[index].tolist(), strict=True) if pair[1] > 0]
        for place, (token, amount) in enumerate(pushed):
            chip = QRectF(_CHIPS + 4 + place * _CHIP, level - 17, _CHIP - 4, 21)
            sketch.box(chip, sketch.ink("surface"), sketch.ink("feed_forward", 0.3), 4)
            sketch.text(chip.adjusted(3, 0, -3, 0), token, size=10, mono=True, align=CENTRE)
            sketch.text(chip.translated(0, 18), with_sign(amount), "muted", size=9, align=CENTRE)
        listed = ", ".join(f"«{token}» {with_sign(amount)}" for token, amount in pushed) or "none"
        text = f"It adds a vector of length {size:,.2f}. Of {among} tokens, it directly pushes up {listed}."
        sketch.parts.append(replace(own, name=f"Neuron {neuron}", text=text, rect=rect))
    vector_card(sketch, 504, "Added to the stream", shot.step.updates[layer, 1], "stream", own)
    bottom = _TOP + (max(len(neurons.strongest), 1) - 0.5) * _PITCH
    sketch.route = [(_IN, 44, 0), (_IN, bottom, 5), (_OUT, bottom, 2), (_OUT, 522, 1)]
    return sketch
