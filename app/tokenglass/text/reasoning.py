"""Finds the reasoning that a thinking model writes before its answer, between `<think>` and `</think>`."""

import re
from dataclasses import dataclass

OPENING, CLOSING = "<think>", "</think>"

_LEADING = re.compile(rf"\s*{OPENING}")


@dataclass(frozen=True)
class Reasoning:
    """The reasoning of a reply: `text[start:end]`, without its tags. Until it is `closed`, it runs to the end."""

    start: int
    end: int
    closed: bool


def find_reasoning(text: str, *, opened: bool) -> Reasoning | None:
    """If the prompt has `opened` the reasoning, the reply starts inside it."""
    opening = _LEADING.match(text)
    if not (opening or opened):
        return None
    start = opening.end() if opening else 0
    end = text.find(CLOSING, start)
    return Reasoning(start, len(text) if end < 0 else end, end >= 0)
