"""The glossary's terms, from resources/glossary.toml, and where a text mentions them."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from tokenglass.folders import bundled

_MODELS_TEXT = "«[^»]*»?"


@dataclass(frozen=True)
class Term:
    """`also` has its other spellings. An `everyday` term is too common to be underlined in a panel."""

    name: str
    paragraphs: tuple[str, ...]
    also: tuple[str, ...] = ()
    everyday: bool = False

    @property
    def spellings(self) -> list[str]:
        return [spelling.casefold() for spelling in (self.name, *self.also)]


class Mention(NamedTuple):
    start: int
    end: int
    term: Term


@cache
def glossary() -> dict[str, Term]:
    """By name, in alphabetical order."""
    entries = tomllib.loads(bundled("resources/glossary.toml").read_text(encoding="utf-8"))
    return {
        name: Term(name, _paragraphs(entry["text"]), tuple(entry.get("also", ())), entry.get("everyday", False))
        for name, entry in sorted(entries.items(), key=lambda item: item[0].casefold())
    }


def look_up(spelling: str) -> Term | None:
    return _by_spelling().get(spelling.casefold())


def search(words: str) -> list[Term]:
    """The terms that hold all the words: first those that are named so, and then those whose definition has them."""
    wanted = [word.removesuffix("s") or word for word in words.casefold().split()]

    def holds(*texts: str) -> bool:
        return all(word in " ".join(texts).casefold() for word in wanted)

    exact = look_up(" ".join(wanted)) or look_up(words.strip())
    found = [term for term in glossary().values() if holds(*term.spellings, *term.paragraphs)]
    return sorted(found, key=lambda term: (term is not exact, not holds(*term.spellings)))


@lru_cache(maxsize=256)
def mentions(text: str) -> tuple[Mention, ...]:
    """Each term's first mention. What stands between « and » is a model's or a user's text, and is passed over."""
    first: dict[Term, Mention] = {}
    for match in _pattern().finditer(text):
        if match[1] and (term := look_up(match[1])):
            first.setdefault(term, Mention(match.start(), match.end(), term))
    return tuple(first.values())


def _paragraphs(text: str) -> tuple[str, ...]:
    return tuple(" ".join(part.split()) for part in text.split("\n\n"))


@cache
def _by_spelling() -> dict[str, Term]:
    return {spelling: term for term in glossary().values() for spelling in term.spellings}


@cache
def _pattern() -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(_by_spelling(), key=len, reverse=True)))
    return re.compile(rf"{_MODELS_TEXT}|(?<![\w-])({longest_first})s?(?![\w-])", re.IGNORECASE)
