"""What each precision costs in size and in fidelity, as measured."""

from tokenglass.library import catalogue
from tokenglass.library.folder import PRECISIONS

_BITS_PER_WEIGHT = {"int8": 8.3, "int4": 5.3, "fp32": 32.0}


def bits_per_weight(precision: str) -> float:
    """On disk, with the scales and the matrices that keep more bits. It varies a little from model to model."""
    return _BITS_PER_WEIGHT[precision]


def fidelity(entry: catalogue.Entry | None, precision: str) -> str:
    """How far the probabilities are from those of the weights as trained, in plain words.

    A model with no figures of its own, in the catalogue or not, gets the default model's, and is told so.
    """
    if precision == "fp32":
        return "The weights as trained, with no rounding."
    if entry and precision in entry.fidelity:
        return f"The {_figures(entry.fidelity[precision])}"
    other = catalogue.find(catalogue.default_name())
    assert other
    return f"Not measured for this model. On {other.title}, the {_figures(other.fidelity[precision])}"


def added_rounding(precision: str) -> str:
    """What converting adds, for weights that may have been rounded before."""
    if precision == "fp32":
        return "Converting to fp32 adds no rounding."
    return f"Converting to {PRECISIONS[precision]} adds rounding of its own. {fidelity(None, precision)}"


def _figures(measured: catalogue.Fidelity) -> str:
    return (
        f"likeliest token is the same as in fp32 at {measured.same_top:.0%} of steps "
        f"(mean KL divergence {measured.kl:.2g} nats)."
    )
