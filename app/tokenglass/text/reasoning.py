"""Finds the reasoning that a thinking model writes before its answer, between `<think>` and `</think>`."""

import re
from dataclasses import dataclass

OPENING, CLOSING = "<think>", "</think>"

_LEADING = re.compile(rf"\s*{OPENING}")
# The tag starts a line or follows a sentence, and no sentence about it goes on after it.
_BEFORE_CLOSING = re.compile(r"(?:\n|[.!?。！？])[ \t]*\Z")
_MENTION_GOES_ON = re.compile(r" +[a-z]|[`'\",.)]")


@dataclass(frozen=True)
class Reasoning:
    """The reasoning of a reply: `text[start:end]`, without its tags. Until it is `closed`, it runs to the end."""

    start: int
    end: int
    closed: bool


def find_reasoning(text: str, *, opened: bool) -> Reasoning | None:
    """If the prompt has `opened` the reasoning, the reply starts inside it.

    An imported reply has no prompt to say so, and then its closing tag is the only sign.
    """
    opening = _LEADING.match(text)
    start = opening.end() if opening else 0
    end = text.find(CLOSING, start)
    if not (opening or opened or (end >= 0 and _closes_reasoning(text, end))):
        return None
    return Reasoning(start, len(text) if end < 0 else end, end >= 0)


def _closes_reasoning(text: str, position: int) -> bool:
    """Whether a closing tag with no opening one is in use, rather than quoted or talked about."""
    before = "\n" + text[:position]
    if OPENING in before or before.count("```") % 2 or _MENTION_GOES_ON.match(text, position + len(CLOSING)):
        return False
    return _BEFORE_CLOSING.search(before[-20:]) is not None
