"""Finds a search's words inside one chat, by the rules of the full-text index."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.storage.passages import ACCENTS, UNSPACED, has_word, search_terms
from tokenglass.text.normal_forms import normalised

MAX_MATCHES = 10_000

_WORD = re.compile(f"[{UNSPACED}]|[^ {UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_ACCENT = re.compile(f"[{ACCENTS}]")


class Match(NamedTuple):
    """`node.text[start:end]`, or the same stretch of the text of `node.attachments[attachment]`.

    A match in a file's name is the empty stretch at that file's start.
    """

    node: Node
    start: int
    end: int
    attachment: int | None = None


def find_matches(conversation: Conversation, query: str) -> list[Match]:
    """The first `MAX_MATCHES` places where a word of the query is: on the shown branch, and then on the others."""
    terms = search_terms(query) if query.strip() else []
    if not any(terms):
        return []
    by_words = has_word(terms[0])
    pattern = re.compile("|".join(map(_phrase, terms)) if by_words else r"\s+".join(map(re.escape, terms[0].split())))

    def spans(text: str) -> list[tuple[int, int]]:
        searched = text.translate({ord(char): _fold(char) for char in set(text)}) if by_words else text
        return [found.span() for found in islice(pattern.finditer(searched), MAX_MATCHES) if found[0]]

    def matches() -> Iterator[Match]:
        for node in dict.fromkeys([*conversation.path(), *conversation.nodes()]):
            yield from (Match(node, *span) for span in spans(node.text))
            for index, file in enumerate(node.attachments):
                found = spans(file.text) or [(0, 0)] * bool(spans(file.name))
                yield from (Match(node, *span, index) for span in found)

    return list(islice(matches(), MAX_MATCHES))


@cache
def _fold(char: str) -> str:
    """One character for one, so that offsets hold: without its case or Latin accent, or a space if it parts words."""
    category = unicodedata.category(char)
    if category[0] not in "LNM" and category not in ("Co", "So"):
        return " "
    base = unicodedata.normalize("NFD", char)[0]
    if base.isascii():
        return base.lower()
    return next((folded for folded in (char.casefold(), char.lower()) if len(folded) == 1), char)


def _phrase(term: str) -> str:
    """A pattern for a term's words in a row, of which the last may go on."""
    pattern, spaced_before = "", False
    for word in _WORD.findall(_ACCENT.sub("", "".join(map(_fold, term)))):
        spaced = not _IS_UNSPACED.match(word)
        if pattern:
            pattern += " +" if spaced and spaced_before else " *"
        elif spaced:
            pattern = f"(?<![^ {UNSPACED}])"
        pattern += "".join(map(_letter, word))
        spaced_before = spaced
    return pattern or "(?!)"


def _letter(char: str) -> str:
    """The index holds composed text, but a message may spell a letter in parts."""
    forms = dict.fromkeys([char, normalised("NFD", char)])
    return f"(?:{'|'.join(map(re.escape, forms))})[{ACCENTS}]*"
