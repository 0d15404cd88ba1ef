"""Cuts a text into sentences or words. Each takes the spaces after it, so that deleting it leaves no gap."""

import re

from tokenglass.text.alignment import Span

# Chinese and Japanese put no space between words or after a full stop, so there a character stands for a word.
_UNSPACED = "\u2e80-\u9fff\uf900-\ufaff"
_WORD = re.compile(rf"(?:[{_UNSPACED}]|[^\s{_UNSPACED}]+)[^\S\n]*")
_END = re.compile(r"""[.!?…।؟]['"”’)\]*_]*[^\S\n]+(?=\S)|[。！？]+[」』）”]*[^\S\n]*|(?=\n)""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|Dr|Mrs?|Ms|Prof|St|Mt|Fig|vs|e\.g|i\.e)|^[^\S\n]*[0-9]{1,3})\.\Z", re.MULTILINE
)
_VISIBLE = re.compile(r"\S")


def sentences(text: str) -> list[Span]:
    """A line's end ends one too. A full stop does not if it closes an initial, a title or a list's number."""
    spans, start = [], 0
    for end in (*(found.end() for found in _END.finditer(text) if _ends_sentence(text, found)), len(text)):
        if first := _VISIBLE.search(text, start, end):
            spans.append((first.start(), end))
        start = end
    return spans


def words(text: str) -> list[Span]:
    return [found.span() for found in _WORD.finditer(text)]


def _ends_sentence(text: str, found: re.Match[str]) -> bool:
    if not found[0].startswith("."):
        return True
    stop = found.start() + 1
    return not _ABBREVIATION.search(text, max(stop - 8, 0), stop)
