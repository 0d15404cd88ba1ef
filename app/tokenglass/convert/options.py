"""Reads the values of a config.json, and names the one that cannot be used."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from tokenglass.errors import InputError
from tokenglass.validation import Fault, convert, describe, whole

_Positive = Annotated[float, Meta(gt=0, lt=2**40, description="a positive number")]
_Flag = Annotated[bool | Literal[0, 1], Meta(description="true or false")]


class Options:
    """The values of a config.json. Where a method takes a `default`, it stands in for a key that is absent or null."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = {key: value for key, value in values.items() if value is not None}

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def number(self, key: str, default: float | None = None) -> float:
        return float(_read(key, self.values.get(key, default), _Positive))

    def numbers(self, key: str, count: int) -> list[float]:
        values = self.values.get(key)
        if not isinstance(values, list) or len(values) != count:
            raise InputError(f"config.json needs a list of {count} numbers for {key}.")
        return [_read(key, value, _Positive) for value in values]

    def whole(self, key: str, default: int | None = None, *, least: int = 1, most: int = 2**31) -> int:
        return int(_read(key, self.values.get(key, default), whole(least, most)))

    def flag(self, key: str) -> bool:
        return bool(_read(key, self.values.get(key, False), _Flag))

    def section(self, key: str) -> dict[str, Any]:
        try:
            return convert(self.values.get(key, {}), dict)
        except Fault:
            raise InputError(f"In config.json, {key} must be an object, in curly brackets.") from None

    def choice(self, key: str, implemented: Collection[str]) -> str:
        value = self.values.get(key)
        if not isinstance(value, str) or value not in implemented:
            raise unimplemented(key, value)
        return value


def unimplemented(key: str, value: object) -> InputError:
    shown = repr(value)
    shown = shown if len(shown) <= 80 else f"{shown[:79]}…"
    return InputError(f"This model sets {key} to {shown}, which Tokenglass does not implement.")


def _read(key: str, value: object, kind: Any) -> Any:
    try:
        return convert(float(value) if isinstance(value, float) else value, kind)  # NumPy's floats are a subclass.
    except Fault:
        raise InputError(f"config.json needs {describe(kind)} for {key}, not {value!r}.") from None
