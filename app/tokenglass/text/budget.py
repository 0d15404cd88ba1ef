"""How much a template may do. Steps and sizes are counted, so the verdict is the same on every machine."""

from collections.abc import ItemsView, Iterator, KeysView, Sequence, ValuesView
from typing import Any, NoReturn

from tokenglass.errors import InputError

_ITEM = 8
"""What an item of a list counts for, in characters."""
_CHARACTERS_PER_STEP = 256
_MOST_BITS = 1024
_COLLECTIONS = (list, tuple, set, frozenset, KeysView, ValuesView, ItemsView)


class RunawayTemplate(InputError):
    """The template used up its budget."""


class Budget:
    """The steps and characters that a template may use.

    For one rendering. Some real templates look at every message again for each message, so that is allowed for.
    """

    def __init__(self, messages: int, characters: int) -> None:
        self._most = 2**20 + 16 * characters + 1024 * messages
        self._steps = 200_000 + 8 * characters + (2000 + 50 * messages + characters // 32) * messages

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            self.stop("it loops without end")

    def allow(self, size: int) -> int:
        if size > self._most:
            self.stop("its text grows without end")
        return size

    def size(self, value: Any) -> int:
        """In characters, at any depth. A list that holds another twice counts it twice, as printing it would."""
        total, waiting = 0, [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, str | bytes):
                total += len(item)
            elif isinstance(item, int):
                if item.bit_length() > _MOST_BITS:
                    self.stop("its numbers grow without end")
                total += item.bit_length() // 3 + 1
            elif isinstance(item, range):
                total += _ITEM * len(item)
            elif isinstance(item, (dict, *_COLLECTIONS)):
                self.spend(len(item))
                total = self.allow(total + _ITEM * len(item))
                waiting += [*item, *item.values()] if isinstance(item, dict) else item
        return self.allow(total)

    def charge(self, value: Any, effort: int = 1) -> Any:
        """Pay for a value that was made or read, and return it."""
        size = self.allow(len(value)) if type(value) is str else self.size(value)
        self.spend(1 + effort * size // _CHARACTERS_PER_STEP)
        return value

    def gather(self, items: Iterator[Any]) -> Iterator[Any]:
        """Pay for a lazy result as it is made."""
        total = 0
        for item in items:
            total = self.allow(total + _ITEM + self.size(self.charge(item)))
            yield item

    def join(self, texts: Sequence[str] | Iterator[str]) -> str:
        total, kept = 0, []
        for text in texts:
            total = self.allow(total + len(text))
            kept.append(text)
        self.spend(total // _CHARACTERS_PER_STEP)
        return "".join(kept)

    def stop(self, cause: str) -> NoReturn:
        raise RunawayTemplate(
            f"The model's chat template was stopped, because {cause}. Mend the template, or use raw completion mode."
        )
