"""Where a model really runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Placement:
    """`device` is cpu, webgpu or cuda. `note` says why Auto passed over a GPU, if it did."""

    device: str = "cpu"
    title: str = "CPU"
    note: str = ""


ON_CPU = Placement()
