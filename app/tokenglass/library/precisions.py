"""What each precision costs in size and in fidelity, as measured."""

import tomllib
from functools import cache
from typing import Any

from tokenglass.folders import bundled


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(bundled("models/precisions.toml").read_text(encoding="utf-8"))


def bits_per_weight(precision: str) -> float:
    """On disk, with the scales and the matrices that keep more bits."""
    return float(_data()[precision]["bits_per_weight"])


def fidelity(precision: str) -> str:
    """How far the probabilities are from those of the weights as trained, in plain words."""
    measured = _data()[precision]
    if not measured["kl"]:
        return "The weights as trained, with no rounding."
    return (
        f"On {_data()['model']}, the likeliest token is the same as in fp32 at {measured['same_top']:.0%} of steps "
        f"(mean KL divergence {measured['kl']:.2g} nats)."
    )
