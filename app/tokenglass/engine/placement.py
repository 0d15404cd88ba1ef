"""Where a model really runs."""

from dataclasses import dataclass

from tokenglass.errors import TokenglassError


@dataclass(frozen=True)
class Placement:
    """The device that a loaded model is on.

    `device` is what `--device` takes, such as cpu or webgpu:1. `note` says why Auto passed over a GPU, if it did.
    """

    device: str = "cpu"
    title: str = "CPU"
    note: str = ""


ON_CPU = Placement()


class DeviceError(TokenglassError):
    """A GPU cannot be used, though the CPU could."""


class DeviceTakenError(DeviceError):
    """A GPU is out of reach for now, through no fault of its own, so the next launch tries it again."""
