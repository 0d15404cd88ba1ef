"""Ready-made steering, from resources/steering.toml. Each model finds its own direction from the examples."""

import tomllib
from dataclasses import dataclass
from functools import cache

from tokenglass.folders import bundled
from tokenglass.model.changes import Steering


@dataclass(frozen=True)
class Preset:
    """`depth` says how far through the layers it is added, from 0 to 1."""

    name: str
    depth: float
    strength: float
    towards: tuple[str, ...]
    away: tuple[str, ...]

    def layer(self, layers: int) -> int:
        return min(round(self.depth * layers), layers - 1)

    def steering(self, layers: int) -> Steering:
        return Steering(self.layer(layers), self.strength, self.towards, self.away, self.name)


@cache
def presets() -> tuple[Preset, ...]:
    listed = tomllib.loads(bundled("resources/steering.toml").read_text(encoding="utf-8"))["preset"]
    return tuple(Preset(**one | {side: tuple(one[side]) for side in ("towards", "away")}) for one in listed)
