"""Upper bounds on what a template's operators, filters and methods would make, known before they make it."""

import re
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any

Size = Callable[[Any], int]

# These make as many characters, items or digits as a number among their arguments says.
_PADDING = {"center", "ljust", "rjust", "zfill", "batch", "slice", "round", "to_bytes"}
# These can put an argument, or as many spaces as it says, at each character or item.
_SPREADING = {"join", "translate", "wordwrap", "urlize"}
_FORMATTING = {"%", "format", "format_map"}
_NUMBER = re.compile(r"[0-9]{1,18}")


def bound(name: str, subject: Any, arguments: Sequence[Any], size: Size) -> int:
    """The size of `subject.name(*arguments)`, or 0 where that is a small multiple of what went in."""
    if name in _PADDING:
        return sum(map(size, arguments)) * _largest(arguments)
    if name == "*":
        return max(_repeated(subject, arguments[0], size), _repeated(arguments[0], subject, size))
    if name == "**" and isinstance(subject, int) and isinstance(arguments[0], int):
        return (subject.bit_length() * max(arguments[0], 0)) ** 2 if abs(subject) > 1 else 0
    if not isinstance(subject, Sized):
        return 0
    widest = max([_largest(arguments), *map(size, arguments)])
    if name == "replace":
        text = subject if isinstance(subject, str) else None
        simple = text is not None and len(arguments) == 2 and isinstance(arguments[0], str)
        return text.count(arguments[0]) * size(arguments[1]) if text and simple else size(subject) * widest
    if name in ("indent", "expandtabs") and isinstance(subject, str):
        return (len(subject.splitlines()) + subject.count("\t") + 1) * widest
    if name == "tojson":  # Each item can have a line of its own, indented once for each level.
        items, depth = _shape(subject)
        return items * depth * widest
    if name in _FORMATTING and isinstance(subject, str | bytes):
        text = str(subject)
        fields = text.count("%") + text.count("{")
        # A width can be written in the format, or be an argument that the format points to.
        written = text + str(arguments) if "*" in text or re.search(r"\{[^}]*\{", text) else text
        return fields * (sum(map(size, arguments)) + max(map(int, _NUMBER.findall(written)), default=0))
    return len(subject) * widest if name in _SPREADING or name in ("indent", "expandtabs") else 0


def _largest(arguments: Sequence[Any]) -> int:
    return max((abs(value) for value in arguments if isinstance(value, int)), default=0)


def _repeated(value: Any, times: Any, size: Size) -> int:
    return size(value) * times if isinstance(value, Sized) and isinstance(times, int) else 0


def _shape(value: Any) -> tuple[int, int]:
    """How many items a nested value has, and how many levels."""
    items, depth, level = 0, 0, [value]
    while level:
        items, depth = items + len(level), depth + 1
        nested = (v.values() if isinstance(v, Mapping) else v for v in level if isinstance(v, Mapping | list | tuple))
        level = [item for group in nested for item in group]
    return items, depth
