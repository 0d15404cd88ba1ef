"""Reads the values of a config.json, and names the one that cannot be used."""

from collections.abc import Collection, Mapping
from typing import Any

from tokenglass.errors import InputError


class Options:
    """Where a method takes a `default`, it stands in for a key that is absent or null."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = {key: value for key, value in values.items() if value is not None}

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def number(self, key: str, default: float | None = None) -> float:
        return _positive(key, self.values.get(key, default))

    def numbers(self, key: str, count: int) -> list[float]:
        values = self.values.get(key)
        if not isinstance(values, list) or len(values) != count:
            raise InputError(f"config.json needs a list of {count} numbers for {key}.")
        return [_positive(key, value) for value in values]

    def whole(self, key: str, default: int | None = None, *, least: int = 1, most: int = 2**31) -> int:
        value = self.values.get(key, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most or value % 1:
            raise InputError(f"config.json needs a whole number from {least} to {most:,} for {key}, not {value!r}.")
        return int(value)

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if value not in (True, False):
            raise InputError(f"config.json needs true or false for {key}, not {value!r}.")
        return bool(value)

    def section(self, key: str) -> dict[str, Any]:
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            raise InputError(f"In config.json, {key} must be an object, in curly brackets.")
        return value

    def choice(self, key: str, implemented: Collection[str]) -> str:
        value = self.values.get(key)
        if not isinstance(value, str) or value not in implemented:
            raise unimplemented(key, value)
        return value


def unimplemented(key: str, value: object) -> InputError:
    shown = repr(value)
    shown = shown if len(shown) <= 80 else f"{shown[:79]}…"
    return InputError(f"This model sets {key} to {shown}, which Tokenglass does not implement.")


def _positive(key: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 2**40:
        raise InputError(f"config.json needs a positive number for {key}, not {value!r}.")
    return float(value)
