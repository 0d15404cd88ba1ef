"""Reads the values of a GGUF file's metadata, and names the key that cannot be used."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenglass.errors import InputError
from tokenglass.library.gguf.header import shown


class Metadata:
    """The keys that start with `prefix`. Where a method takes a `default`, it stands in for an absent key."""

    def __init__(self, path: Path, values: dict[str, Any], prefix: str = "") -> None:
        self.path, self._values, self._prefix = path, values, prefix

    def __contains__(self, key: str) -> bool:
        return self._prefix + key in self._values

    def section(self, name: str) -> "Metadata":
        return Metadata(self.path, self._values, f"{self._prefix}{name}.")

    def whole(self, key: str, default: int | None = None, *, least: int = 1, most: int = 2**31) -> int:
        """A size may be listed for each layer, as long as they all agree."""
        value = self._get(key, default)
        if isinstance(value, np.ndarray) and value.size:
            if (value != value[0]).any():
                raise self.unimplemented(key)
            value = value[0].item()
        if type(value) is not int or not least <= value <= most:
            raise self._needs(key, f"a whole number from {least} to {most:,}")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        """llama.cpp takes zero to mean that a number is not set."""
        value = self._get(key, default)
        if type(value) in (int, float) and value == 0:
            value = default
        if type(value) not in (int, float) or not 0 < value < 2**40:
            raise self._needs(key, "a positive number")
        return float(value)

    def flag(self, key: str, default: bool) -> bool:
        value = self._get(key, default)
        if not isinstance(value, bool):
            raise self._needs(key, "true or false")
        return value

    def text(self, key: str, default: str | None = None) -> str:
        value = self._get(key, default)
        if not isinstance(value, str):
            raise self._needs(key, "a string")
        return value

    def texts(self, key: str) -> list[str]:
        value = self._get(key)
        if not isinstance(value, list):
            raise self._needs(key, "a list of strings")
        return value

    def numbers(self, key: str, count: int) -> NDArray[Any]:
        value = self._get(key)
        if not isinstance(value, np.ndarray) or len(value) != count or np.isnan(value).any():
            raise self._needs(key, f"a list of {count:,} numbers")
        return value

    def is_list(self, key: str) -> bool:
        return isinstance(self._get(key), np.ndarray)

    def require(self, implemented: dict[str, Any]) -> None:
        """Refuse any of these keys that is set to something else than its one implemented value."""
        for key, value in implemented.items():
            found = self._get(key, value)
            if isinstance(found, np.ndarray | list) or found != value:
                raise self.unimplemented(key)

    def unimplemented(self, key: str) -> InputError:
        return InputError(
            f"{self.path} sets {self._prefix}{key} to {shown(self._get(key))}, which Tokenglass does not implement."
        )

    def _get(self, key: str, default: Any = None) -> Any:
        return self._values.get(self._prefix + key, default)

    def _needs(self, key: str, wanted: str) -> InputError:
        found = f"has {shown(self._get(key))}" if key in self else "has none"
        return InputError(f"{self.path} needs {wanted} for {self._prefix}{key}, and {found}. Use another GGUF file.")
