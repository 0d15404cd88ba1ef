"""The models that can be asked for by name, from models/catalogue.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tokenglass.folders import bundled


@dataclass(frozen=True)
class Fidelity:
    """How far a rounded model is from the same model in fp32, over `steps` tokens.

    `kl` is the mean Kullback-Leibler divergence in nats, and `same_top` the share of steps with the same likeliest
    token.
    """

    kl: float
    same_top: float
    steps: int


@dataclass(frozen=True)
class Entry:
    """A model of the catalogue. `cache_bytes_per_token` is in fp32."""

    name: str
    title: str
    good_for: str
    repository: str
    revision: str
    licence: str
    download_bytes: int
    parameters: int
    vocabulary: int
    context: int
    cache_bytes_per_token: int
    gated: bool
    tried: bool
    """Whether Tokenglass has been run on its real weights."""
    caution: str
    precision: str
    """The one to offer first."""
    fidelity: Mapping[str, Fidelity] = field(hash=False)
    """By precision, for those that have been measured."""
    sampling: Mapping[str, float] = field(default_factory=dict, hash=False)
    """The settings that its maker recommends, named as the fields of `Sampling` are. Many makers name none."""


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(bundled("models/catalogue.toml").read_text(encoding="utf-8"))


def entries() -> list[Entry]:
    """The recommended model comes first, and those that have not been tried last."""
    return [_entry(**row) for row in _data()["model"]]


def _entry(fidelity: Mapping[str, Any] | None = None, **facts: Any) -> Entry:
    return Entry(**facts, fidelity={precision: Fidelity(**figures) for precision, figures in (fidelity or {}).items()})


def default_name() -> str:
    """The model that a command downloads when none is named or installed. Scripts rely on it, so it never changes."""
    return str(_data()["default"])


def recommended_name() -> str:
    """The model that a newcomer is offered."""
    return str(_data()["recommended"])


def place_in_json(name: str) -> int:
    """A sort key. A script may take a row of `models list --json` by its place, so newer models come after."""
    names: list[str] = _data()["first_listed"]
    return names.index(name) if name in names else len(names)


def find(name: str) -> Entry | None:
    """By catalogue name or repository, in any letter case."""
    return next((entry for entry in entries() if name.lower() in (entry.name, entry.repository.lower())), None)
