"""Changes to a model, as people give them and as they are stored: parts that are switched off, and steering."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal, Self

from msgspec import Meta

from tokenglass.errors import InputError
from tokenglass.text.tokenizer import well_formed
from tokenglass.validation import convert, inside

MAX_EXAMPLES, MAX_EXAMPLE_CHARACTERS = 100, 10_000

Part = int | Literal["ff"] | None

_COMPONENT = re.compile(r"([0-9]{1,9})(?:\.([0-9]{1,9}|ff))?")
_Examples = Annotated[tuple[str, ...], Meta(description="a list of texts")]


@dataclass(frozen=True)
class Component:
    """One head of a layer, its feed-forward part ("ff"), or with no `part` the whole layer."""

    layer: int
    part: Part = None

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _COMPONENT.fullmatch(text.strip().lower())):
            raise InputError(
                f"{text[:40]!r} names no part of a model. Write LAYER.HEAD (3.5), LAYER.ff (3.ff) or LAYER (3)."
            )
        part = match[2]
        return cls(int(match[1]), None if part is None else "ff" if part == "ff" else int(part))

    @property
    def name(self) -> str:
        if self.part is None:
            return f"layer {self.layer}"
        return f"feed-forward {self.layer}" if self.part == "ff" else f"head {self}"

    def __str__(self) -> str:
        return str(self.layer) if self.part is None else f"{self.layer}.{self.part}"


@dataclass(frozen=True)
class Steering:
    """A push on the residual stream after `layer`: `strength` times the step from the `away` texts to the `towards`."""

    layer: int
    strength: float
    towards: _Examples
    away: _Examples
    name: Annotated[str, Meta(max_length=80)] = ""

    def __post_init__(self) -> None:
        if not math.isfinite(self.strength):
            raise InputError("The steering's strength must be a finite number.")
        if max(len(self.towards), len(self.away)) > MAX_EXAMPLES:
            raise InputError(f"Steering takes up to {MAX_EXAMPLES} examples on each side.")
        if any(len(text) > MAX_EXAMPLE_CHARACTERS for text in (*self.towards, *self.away)):
            raise InputError(f"A steering example can have up to {MAX_EXAMPLE_CHARACTERS:,} characters.")
        for side, meaning in (("towards", "more like this"), ("away", "less like this")):
            texts = tuple(map(well_formed, getattr(self, side)))
            if not texts or not all(text.strip() for text in texts):
                raise InputError(f'Steering needs at least one example of "{meaning}" ({side}), and none may be empty.')
            object.__setattr__(self, side, texts)
        object.__setattr__(self, "name", well_formed(self.name))

    def __str__(self) -> str:
        goal = self.name or f"“{' '.join(self.towards[0].split())[:30]}…”"
        way = "away from" if self.strength < 0 else "towards"
        return f"steered {way} {goal} (layer {self.layer}, strength {abs(self.strength):g})"


@dataclass(frozen=True)
class Changes:
    """All that sets a changed model apart from the real one. It is false when there is nothing."""

    off: frozenset[Component] = frozenset()
    steering: Steering | None = None

    @classmethod
    def of(cls, off: Iterable[str], steering: Steering | None = None) -> Self:
        return cls(frozenset(map(Component.parse, off)), steering)

    @classmethod
    def from_json(cls, value: Any) -> Self:
        stored = convert(value, _Stored)
        with inside("off"):
            off = cls.of(stored.off).off
        return cls(off, None if stored.steer is None else parse_steering(stored.steer, "steer"))

    def to_json(self) -> dict[str, Any]:
        return {"off": list(map(str, self.in_order)), "steer": self.steering and asdict(self.steering)}

    @property
    def in_order(self) -> list[Component]:
        return sorted(self.off, key=lambda one: (one.layer, len(str(one)), str(one)))

    def toggled(self, component: Component) -> Self:
        return replace(self, off=self.off ^ {component})

    def __bool__(self) -> bool:
        return bool(self.off or self.steering)

    def __str__(self) -> str:
        off = [f"{', '.join(one.name for one in self.in_order)} off"] if self.off else []
        return "; ".join(off + ([str(self.steering)] if self.steering else [])) or "unchanged"


UNCHANGED = Changes()

History = tuple[tuple[int, Changes], ...]
"""The changes during one reply, each in force from a token's index until the next one's. Empty if there were none."""


@dataclass(frozen=True)
class _Stored:
    off: tuple[str, ...] = ()
    steer: dict[str, Any] | None = None


def parse_steering(value: Any, *path: str) -> Steering:
    return convert(value, Steering, *path)


def changes_at(history: History, index: int) -> Changes:
    """For the prompt, whose indices are negative, they are those of the first token."""
    return next((changes for start, changes in reversed(history) if start <= max(index, 0)), UNCHANGED)


def followed_by(history: History, index: int, changes: Changes) -> History:
    """The history of the tokens before `index`, with `changes` in force from there on."""
    kept = tuple(entry for entry in history if entry[0] < index)
    return kept if changes == changes_at(kept, index) else (*kept, (index, changes))


def history_json(history: History) -> dict[str, Any]:
    """A member of a stored reply, which a reply of the real model does not have."""
    return {"changes": [{"from": start, **changes.to_json()} for start, changes in history]} if history else {}


def parse_history(items: list[dict[str, Any]]) -> History:
    history: History = ()
    for index, item in enumerate(items):
        with inside("changes", index):
            start = convert(item.get("from"), Annotated[int, Meta(gt=history[-1][0] if history else -1)], "from")
            history += ((start, Changes.from_json(item)),)
    return history


def describe(history: History) -> str:
    """Such as "head 3.5 off; from token 12, unchanged"."""
    return "; ".join(f"from token {start + 1:,}, {changes}" if start else str(changes) for start, changes in history)
