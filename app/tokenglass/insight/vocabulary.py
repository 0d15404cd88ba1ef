"""Looks tokens up by text or ID, turns IDs back into text, and counts a text's tokens."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakKeyDictionary

from tokenglass.errors import InputError
from tokenglass.text.pieces import piece_text
from tokenglass.text.tokenizer import Tokenizer, well_formed

T = TypeVar("T")

MAX_CHARACTERS = 200_000
MAX_IDS = 2000
LISTED = 200

_ID = re.compile(r"#?(-?[0-9]+)")
_AS_TYPED = str.maketrans("·↵⇥", " \n\t")


@dataclass(frozen=True)
class Token:
    id: int
    piece: bytes
    special: bool = False


@dataclass(frozen=True)
class Matches:
    """The result of a search in the vocabulary. `tokens` are the best of `total`, in a vocabulary of `size`."""

    tokens: tuple[Token, ...]
    total: int
    size: int


@dataclass(frozen=True)
class Count:
    """The size of a text. Characters are Unicode code points, and words are what white space separates."""

    characters: int
    words: int
    ids: tuple[int, ...]


def described(tokenizer: Tokenizer, ids: Iterable[int]) -> tuple[Token, ...]:
    controls = set(tokenizer.controls.values())
    return tuple(Token(token, tokenizer.piece(token), token in controls) for token in ids)


def count(tokenizer: Tokenizer, text: str) -> Count:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"This text is too long: it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}."
        )
    return Count(len(text), len(text.split()), tuple(tokenizer.encode(text)))


def search(tokenizer: Tokenizer, query: str) -> Matches:
    """The token with this ID, then the tokens that contain this text in any case, closest first."""
    folded = _folded(tokenizer)
    wanted = well_formed(query).translate(_AS_TYPED).casefold()
    exact = well_formed(query).translate(_AS_TYPED).strip().encode()
    found = [token for token, text in enumerate(folded) if wanted in text]
    found.sort(key=lambda token: len(folded[token].strip()))
    found[:LISTED] = sorted(found[:LISTED], key=lambda token: tokenizer.piece(token).strip() != exact)
    if _ID.fullmatch(query.strip()):
        try:
            token = parse_id(tokenizer, query.strip())
            found = [token, *(other for other in found if other != token)]
        except InputError:
            if not found:
                raise
    return Matches(described(tokenizer, found[:LISTED]), len(found), tokenizer.size)


def around(tokenizer: Tokenizer, token: int, before: int = 5) -> Matches:
    """A page of the vocabulary in the order of its IDs, with `token` near the top."""
    first = max(token - before, 0)
    page = range(first, min(first + LISTED, tokenizer.size))
    return Matches(described(tokenizer, page), len(page), tokenizer.size)


def parse_id(tokenizer: Tokenizer, written: str) -> int:
    number, shown = _ID.fullmatch(written), abridged(written.removeprefix("#"))
    if not number:
        raise InputError(f"«{abridged(written)}» is not an ID. An ID is a whole number from 0 to {tokenizer.size - 1}.")
    if len(number[1]) > 12 or not 0 <= int(number[1]) < tokenizer.size:
        raise InputError(f"No token has the ID {shown}. The IDs run from 0 to {tokenizer.size - 1}.")
    return int(number[1])


def parse_ids(tokenizer: Tokenizer, text: str) -> tuple[Token, ...]:
    """IDs with spaces or commas between them, also as a pasted list in brackets."""
    written = re.findall(r"[^\s,;\[\]()]+", text)
    if not written:
        raise InputError("There are no IDs here. Type whole numbers, with spaces or commas between them.")
    if len(written) > MAX_IDS:
        raise InputError(f"This list is too long: it has {len(written):,} IDs, and the limit is {MAX_IDS:,}.")
    return described(tokenizer, [parse_id(tokenizer, one) for one in written])


def joined_text(tokens: Iterable[Token]) -> str:
    """The bytes are joined first, since one character can lie in several tokens."""
    return piece_text(b"".join(token.piece for token in tokens))


def abridged(text: str, most: int = 24) -> str:
    """Someone's input, short enough to quote in a message."""
    return well_formed(text if len(text) <= most else f"{text[:most]}…")


def per_tokenizer(make: Callable[[Tokenizer], T]) -> Callable[[Tokenizer], T]:
    """Keep a table that is made from a tokenizer for as long as that tokenizer lives, and no longer."""
    made: WeakKeyDictionary[Tokenizer, T] = WeakKeyDictionary()

    def get(tokenizer: Tokenizer) -> T:
        if tokenizer not in made:
            made[tokenizer] = make(tokenizer)
        return made[tokenizer]

    return get


@per_tokenizer
def _folded(tokenizer: Tokenizer) -> list[str]:
    return [piece.decode("utf-8", "replace").casefold() for piece in tokenizer.pieces(range(tokenizer.size))]
