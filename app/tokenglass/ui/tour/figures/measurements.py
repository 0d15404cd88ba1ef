"""The measurements that a lesson can name.

Each takes the example and then the lesson's arguments. Its annotations say what it takes and which figures it gives,
and a lesson file is checked against them. A `Literal` figure is an outcome, for which a lesson has `cases`.
"""

from collections.abc import Callable

from tokenglass.ui.tour.figures import causes, choosing, inside, limits, overview, text
from tokenglass.ui.tour.figures.example import Figures

MEASUREMENTS: dict[str, Callable[..., Figures]] = {
    "shape": overview.shape,
    "learned": overview.learned,
    "tokens": text.tokens,
    "training": text.training,
    "template": text.template,
    "neighbours": text.neighbours,
    "attention": inside.attention,
    "induction": inside.induction,
    "feed_forward": inside.feed_forward,
    "layers": inside.layers,
    "softmax": choosing.softmax,
    "entropy": choosing.entropy,
    "sampling": choosing.sampling,
    "loop": choosing.loop,
    "prompts": causes.prompts,
    "sources": causes.sources,
    "switch_off": causes.switch_off,
    "steering": causes.steering,
    "truth": limits.truth,
    "cost": limits.cost,
    "square": limits.square,
}
