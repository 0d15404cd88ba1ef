"""Cuts a document into passages: a paragraph or two of one page, each short enough to have one meaning."""

import re
from collections.abc import Iterator

from tokenglass.documents.document import Document
from tokenglass.text.reading import Passage

# About 180 tokens of English. The embedding model was trained on no more than 256.
LENGTH = 800
# Where to cut, best first: after a paragraph, a sentence that ends its line, a sentence, a line, a word.
_BREAKS = [re.compile(end) for end in (r"\n\s*\n", r"[.!?]\n", r"[.!?][\"”’)]?\s|[。！？]", r"\n", r"\s")]


def passages_of(document: Document) -> list[Passage]:
    return [Passage(document.name, number, text) for number, page in document.pages() for text in cut(page, LENGTH)]


def cut(text: str, length: int) -> Iterator[str]:
    """Stretches of at most `length` characters, which hold all of the text but the white space between them."""
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= length else _best_break(text, start + length // 2, start + length)
        if stretch := text[start:end].strip("\n").rstrip():  # Code keeps its first line's indent.
            yield stretch
        start = end


def _best_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
