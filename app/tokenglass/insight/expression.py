"""Reads words, and sums of words such as `king - man + woman`, as tokens."""

import re
from dataclasses import dataclass

from tokenglass.errors import InputError
from tokenglass.insight.vocabulary import Token, abridged, described, parse_id
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.text.tokenizer import Tokenizer, well_formed

MAX_TERMS = 16
MAX_WORD_CHARACTERS = 64
EXAMPLE = "king - man + woman"

_SIGNS = {"+": 1, "-": -1, "−": -1, "–": -1}
_PART = re.compile(r'"[^"]*"|[-+−–]|[^-+−–\s"]+(?:-[^-+−–\s"]+)*|"')
_LISTED_WORD = re.compile(r'"[^"]*"|[^\s,;"]+|"')
_QUOTES = str.maketrans("“”", '""')


@dataclass(frozen=True)
class Term:
    """A word and its tokens. `sign` is 1 if it is added and -1 if it is taken away."""

    word: str
    tokens: tuple[Token, ...]
    sign: int = 1

    @property
    def split(self) -> bool:
        return len(self.tokens) > 1


def parse_expression(tokenizer: Tokenizer, text: str) -> tuple[Term, ...]:
    """A hyphen within a word belongs to it, except in a sum that is written with no spaces."""
    text = well_formed(text).translate(_QUOTES).strip()
    if not text:
        raise InputError(f"The expression is empty. Give a word, or a sum such as {EXAMPLE}.")
    if "+" in text and not re.search(r'[\s"]', text):
        text = text.replace("-", " - ")
    terms: list[Term] = []
    operator = ""
    for part in _PART.findall(text):
        if part in _SIGNS:
            if operator:
                raise InputError(f"A word is missing between {operator} and {part}. Write a sum like {EXAMPLE}.")
            operator = part
            continue
        term = parse_word(tokenizer, part, _SIGNS.get(operator, 1))
        if terms and not operator:
            raise InputError(f"Put + or - between «{abridged(terms[-1].word)}» and «{abridged(term.word)}».")
        terms.append(term)
        operator = ""
        if len(terms) > MAX_TERMS:
            raise InputError(f"This expression is too long. The limit is {MAX_TERMS} words.")
    if operator:
        raise InputError(f"A word is missing after the last {operator}. Write a sum like {EXAMPLE}.")
    return tuple(terms)


def parse_words(tokenizer: Tokenizer, text: str, limit: int) -> tuple[Term, ...]:
    """Words with spaces or commas between them, each once."""
    words = dict.fromkeys(_LISTED_WORD.findall(well_formed(text).translate(_QUOTES)))
    if not words:
        raise InputError("There are no words here. Type some, with spaces or commas between them.")
    if len(words) > limit:
        raise InputError(f"This list is too long: it has {len(words):,} words, and the limit here is {limit:,}.")
    return tuple(parse_word(tokenizer, word) for word in words)


def parse_word(tokenizer: Tokenizer, word: str, sign: int = 1) -> Term:
    """A word is read as within a sentence, after a space. `"text"` is read exactly, and `#42` is an ID."""
    if word == '"':
        raise InputError('A quotation mark is not closed. Write exact text like "king".')
    if len(word) > MAX_WORD_CHARACTERS:
        raise InputError(f"«{abridged(word)}» is too long for a word. The limit is {MAX_WORD_CHARACTERS} characters.")
    if re.fullmatch("#[0-9]+", word):
        return token_term(tokenizer, parse_id(tokenizer, word), sign)
    if warning := tokenizer.warning(word):
        raise InputError(warning)
    if word in tokenizer.controls:
        return token_term(tokenizer, tokenizer.controls[word], sign)
    if word.startswith('"'):
        word = word[1:-1]
        ids = tokenizer.encode(word)
    else:
        ids = tokenizer.encode(word)
        if not b"".join(tokenizer.pieces(ids)).startswith(b" "):  # SentencePiece adds the space itself.
            ids = tokenizer.encode(f" {word}")
    if not ids:
        raise InputError(f"«{word}» has no tokens, so it has no vector.")
    return Term(word, described(tokenizer, ids), sign)


def token_term(tokenizer: Tokenizer, token: int, sign: int = 1) -> Term:
    return Term(piece_label(tokenizer.piece(token)), described(tokenizer, [token]), sign)


def spelling(tokenizer: Tokenizer, token: int) -> str:
    """The most readable expression that stands for exactly this token."""
    text = piece_text(tokenizer.piece(token))
    for written in (text.strip(), f'"{text}"') if text.isprintable() else ():
        try:
            if parse_expression(tokenizer, written)[0].tokens == described(tokenizer, [token]):
                return written
        except InputError:
            continue
    return f"#{token}"


def split_note(terms: tuple[Term, ...]) -> str:
    """Says which words are several tokens, and what stands for them. Empty if none is."""
    split = [term for term in terms if term.split]
    if len(split) == 1:
        pieces = " ".join(piece_label(token.piece) for token in split[0].tokens)
        subject = f"«{abridged(split[0].word)}» is {len(split[0].tokens)} tokens ({abridged(pieces, 48)})"
        return f"{subject}, so it has no vector of its own. The mean of its tokens’ vectors stands in."
    names = ", ".join(f"«{abridged(term.word)}»" for term in split[:3])
    subject = f"{names} and {len(split) - 3} more" if len(split) > 3 else names
    return f"{subject} are several tokens each. The mean of a word’s token vectors stands in." if split else ""
