"""A value from a JSON file that knows where it stands, so that a fault in it can be named."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from tokenglass.errors import InputError
from tokenglass.files import as_whole
from tokenglass.text.tokenizer import well_formed

T = TypeVar("T")

MAX_LINE = 32_767  # What a one-line field holds in Qt.


class Checked:
    """Each method returns the value as one type, or raises `InputError`."""

    __slots__ = ("_key", "_parent", "value")

    def __init__(self, value: Any, key: str | int, parent: "Checked | None" = None) -> None:
        """With no parent, `key` is the file's name."""
        self.value, self._key, self._parent = value, key, parent

    def refuse(self, fault: str) -> NoReturn:
        path, place = "", self
        while place._parent:
            path = (f"[{place._key}]" if isinstance(place._key, int) else f".{place._key}") + path
            place = place._parent
        raise InputError(f"{place._key} cannot be imported: {path.removeprefix('.') or 'it'} {fault}.")

    def expect(self, kind: str) -> NoReturn:
        shown = "null" if self.value is None else reprlib.repr(self.value)
        self.refuse(f"must be {kind}, not {shown}")

    def __getitem__(self, name: str) -> "Checked":
        if not isinstance(self.value, dict):
            self.expect("an object")
        member = Checked(self.value.get(name), name, self)
        if name not in self.value:
            member.refuse("is missing")
        return member

    def optional(self, name: str) -> "Checked | None":
        """None for a member that is null or missing."""
        return None if isinstance(self.value, dict) and self.value.get(name) is None else self[name]

    def each(self) -> "list[Checked]":
        if not isinstance(self.value, list):
            self.expect("a list")
        return [Checked(item, index, self) for index, item in enumerate(self.value)]

    def text(self) -> str:
        return well_formed(self.value) if isinstance(self.value, str) else self.expect("text")

    def line(self) -> str:
        """A title or a name, which the window lays out whole."""
        return self.text() if len(self.text()) <= MAX_LINE else self.expect(f"text of up to {MAX_LINE:,} characters")

    def flag(self) -> bool:
        return self.value if isinstance(self.value, bool) else self.expect("true or false")

    def whole(self, low: int, high: int) -> int:
        value = as_whole(self.value)
        if type(value) is int and low <= value <= high:
            return value
        return self.expect(f"a whole number from {low:,} to {high:,}")

    def number(self, low: float, high: float) -> float:
        if type(self.value) in (int, float) and low <= self.value <= high:
            return float(self.value)
        return self.expect(f"a number from {low:g} to {high:g}")

    def one_of(self, choices: Sequence[T]) -> T:
        if self.value in choices:
            return choices[choices.index(self.value)]
        return self.expect(f"one of {', '.join(map(str, choices))}")

    def parsed(self, parse: Callable[[Any], T]) -> T:
        """For a type that checks itself."""
        try:
            return parse(self.value)
        except InputError as error:
            self.refuse(f"is wrong: {str(error)[:200].removesuffix('.')}")
