"""The full-text index. A passage is a chat's title, or one message with its attachments."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable

import numpy as np

from tokenglass.text.tokenizer import well_formed

TITLE = 0
"""Stands for a message's key, which is never 0, in the title's passage."""

# A passage's row ID is its chat's key, then its message's. So a match names its chat without a join.
_MESSAGE_BITS = 32
# Scripts that put no spaces between words, and emoji. Each character is indexed as a word, and sought in phrases.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u2e80-\u9fff\uac00-\ud7a3\uf900-\ufaff\ufe00-\ufe0f"
    "\uff66-\uff9f\U0001f000-\U0003ffff]+"
)
_GAP = "\x1f"
_ACCENTS = re.compile("[\u0300-\u036f]")
_MAX_TERMS = 32
_BEFORE, _AFTER = 24, 96


class Passages:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def put(self, chat: int, message: int, text: str) -> None:
        row = chat << _MESSAGE_BITS | message
        self._execute("INSERT OR REPLACE INTO passages (rowid, text) VALUES (?, ?)", (row, _spaced(text)))

    def remove(self, chat: int) -> None:
        rows = (chat << _MESSAGE_BITS, (chat + 1) << _MESSAGE_BITS)
        self._execute("DELETE FROM passages WHERE rowid >= ? AND rowid < ?", rows)

    def rewrite(self) -> None:
        """The index only notes that a passage was removed, and keeps its words until it is written again."""
        self._execute("INSERT INTO passages (passages) VALUES ('optimize')")

    def find(self, query: str) -> dict[int, str]:
        """The keys of the chats that hold every term of `query` at the start of a word, each with a snippet."""
        terms = list(dict.fromkeys(_spaced(query).split(" ")))[:_MAX_TERMS]
        # The longest term tends to be the rarest, so it goes first and gives the snippet.
        words = sorted(filter(_has_word, terms), key=len, reverse=True)
        if words:
            rows = self._matching("passages MATCH ?", _phrase(words[0]))
        else:  # The index holds no punctuation.
            rows = self._matching("instr(text, ?)", " ".join(terms))
        for word in words[1:]:
            others = self._matching("passages MATCH ?", _phrase(word)) if rows else {}
            rows = {chat: row for chat, row in rows.items() if chat in others}
        sought = (words or terms)[0].replace(_GAP, "").lower()
        return {row >> _MESSAGE_BITS: _snippet(text, sought) for row, text in self._texts(rows.values())}

    def _matching(self, condition: str, value: str) -> dict[int, int]:
        """Each chat's last matching row. A common word has 100,000 rows, which come quickest as one string."""
        joined = self._execute(f"SELECT group_concat(rowid) FROM passages WHERE {condition}", (value,)).fetchone()[0]
        rows = np.sort(np.fromstring(joined or "", np.int64, sep=","))
        rows = rows[np.diff(rows >> _MESSAGE_BITS, append=-1) != 0]
        return dict(zip((rows >> _MESSAGE_BITS).tolist(), rows.tolist(), strict=True))

    def _texts(self, rows: Iterable[int]) -> Iterable[tuple[int, str]]:
        # The index's own table of texts answers a look-up several times faster than the index does.
        return self._execute(f"SELECT id, c0 FROM passages_content WHERE id IN ({','.join(map(str, rows))})")


def _spaced(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", well_formed(text)).replace("\0", " ").split())
    return _UNSPACED.sub(lambda run: f"{_GAP}{_GAP.join(run[0])}{_GAP}", text)


def _has_word(term: str) -> bool:
    return any(char.isalnum() or unicodedata.category(char) == "So" for char in term)


def _phrase(term: str) -> str:
    """In quotes nothing is an operator."""
    return '"' + term.replace('"', '""') + '"*'


def _snippet(passage: str, term: str) -> str:
    text = passage.replace(_GAP, "")
    at = _locate(text.lower(), term)
    if at < 0:  # The index also ignores accents and punctuation.
        at = _locate(_unaccented(text), max(re.split(r"\W", _unaccented(term)), key=len))
    start = 0 if at <= _BEFORE else text.find(" ", at - _BEFORE, at) + 1 or at - _BEFORE
    end = start + _BEFORE + _AFTER
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def _unaccented(text: str) -> str:
    text = text.lower()
    return (
        text if text.isascii() else unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))
    )


def _locate(text: str, term: str) -> int:
    """Where `term` starts a word, or failing that where it first occurs."""
    first = at = text.find(term)
    while at > 0 and text[at - 1].isalnum():
        at = text.find(term, at + 1)
    return first if at < 0 else at
