"""The models that can be asked for by name."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from tokenglass.folders import bundled


@dataclass(frozen=True)
class Entry:
    """`cache_bytes_per_token` is in fp32. An entry is `tried` once Tokenglass has been run on its real weights."""

    name: str
    title: str
    repository: str
    revision: str
    licence: str
    download_bytes: int
    parameters: int
    context: int
    cache_bytes_per_token: int
    gated: bool
    tried: bool
    caution: str


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(bundled("models/catalogue.toml").read_text(encoding="utf-8"))


def entries() -> list[Entry]:
    return [Entry(**entry) for entry in _data()["model"]]


def default_name() -> str:
    return str(_data()["default"])


def find(name: str) -> Entry | None:
    """By catalogue name or repository, in any letter case."""
    return next((entry for entry in entries() if name.lower() in (entry.name, entry.repository.lower())), None)
