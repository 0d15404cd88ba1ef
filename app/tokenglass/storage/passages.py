"""The full-text index. A passage is a chat's title, or one message with its attachments."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from tokenglass.text.normal_forms import normalised
from tokenglass.text.tokenizer import well_formed

TITLE = 0
"""Stands for a message's key, which is never 0, in the title's passage."""

# A passage's row ID is its chat's key, then its message's. So a match names its chat without a join.
_MESSAGE_BITS = 32
# Scripts that put no spaces between words, and emoji. Each character is indexed as a word, and sought in phrases.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u2e80-\u9fff\uac00-\ud7a3\uf900-\ufaff\ufe00-\ufe0f"
    "\uff66-\uff9f\U0001f000-\U0003ffff"
)
ACCENTS = "\u0300-\u036f"
_UNSPACED = re.compile(f"[{UNSPACED}][{UNSPACED}]*")  # `re` skips ahead to a set only if it is not repeated.
_GAP = "\x1f"
_ACCENTS = re.compile(f"[{ACCENTS}]")
_MAX_TERMS = 32
_BEFORE, _AFTER = 24, 96


def passage_text(text: str, attachments: Iterable[Iterable[str]]) -> str:
    """A message's text, then each attachment's name and text."""
    return " ".join([text, *map(" ".join, attachments)])


def prepare(texts: Iterable[str]) -> dict[str, str]:
    """Passages as the index takes them. Do this before locking the database, and pass it on as `Passages.prepared`."""
    return {text: _spaced(text) for text in texts}


class Passages:
    """The index, as one transaction reads and writes it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self.prepared: Mapping[str, str] = {}
        self._waiting: dict[int, str] = {}

    def put(self, chat: int, message: int, text: str) -> None:
        self._waiting[chat << _MESSAGE_BITS | message] = self.prepared.get(text) or _spaced(text)

    def flush(self) -> None:
        """Index what was put, before the transaction ends.

        FTS5 writes a new segment whenever most other statements run, or a row ID falls. In one rising run, an import's
        passages take a third of the time.
        """
        for row in sorted(self._waiting):
            self._execute("INSERT OR REPLACE INTO passages (rowid, text) VALUES (?, ?)", (row, self._waiting.pop(row)))

    def remove_message(self, chat: int, message: int) -> None:
        self.flush()
        self._execute("DELETE FROM passages WHERE rowid = ?", (chat << _MESSAGE_BITS | message,))

    def remove(self, chat: int) -> None:
        self.flush()
        rows = (chat << _MESSAGE_BITS, (chat + 1) << _MESSAGE_BITS)
        self._execute("DELETE FROM passages WHERE rowid >= ? AND rowid < ?", rows)

    def rewrite(self) -> None:
        """The index only notes that a passage was removed, and keeps its words until it is written again."""
        self._execute("INSERT INTO passages (passages) VALUES ('optimize')")

    def find(self, query: str) -> dict[int, int]:
        """The keys of the chats that hold every term of `query` at the start of a word, each with a passage's ID."""
        first, *others = search_terms(query)
        rows = self._matching(first)
        for term in others:
            if len(rows):
                rows = rows[np.isin(rows >> _MESSAGE_BITS, self._matching(term) >> _MESSAGE_BITS)]
        return dict(zip((rows >> _MESSAGE_BITS).tolist(), rows.tolist(), strict=True))

    def snippets(self, query: str, rows: Iterable[int]) -> dict[int, str]:
        """The text around the match in passages that `find` gave, by their chats' keys."""
        term = search_terms(query)[0].replace(_GAP, "").lower()
        # The index's own table of texts answers a look-up faster than the index does.
        texts = self._execute(f"SELECT id, c0 FROM passages_content WHERE id IN ({','.join(map(str, rows))})")
        return {row >> _MESSAGE_BITS: _snippet(text, term) for row, text in texts}

    def _matching(self, term: str) -> NDArray[np.int64]:
        """Each chat's last matching row. A common word has 100,000 rows, which come quickest as one string."""
        if has_word(term):
            found = self._execute("SELECT group_concat(rowid) FROM passages WHERE passages MATCH ?", (_phrase(term),))
        else:  # The index holds no punctuation.
            found = self._execute("SELECT group_concat(id) FROM passages_content WHERE instr(c0, ?)", (term,))
        rows = np.sort(np.fromstring(found.fetchone()[0] or "", np.int64, sep=","))
        return rows[np.flatnonzero(np.diff(rows >> _MESSAGE_BITS, append=-1))]


def search_terms(query: str) -> list[str]:
    """The longest tends to be the rarest, so it goes first and gives the snippet."""
    spaced = _spaced(query)
    words = filter(has_word, dict.fromkeys(spaced.split(" ")))
    return sorted(words, key=len, reverse=True)[:_MAX_TERMS] or [spaced]


def _spaced(text: str) -> str:
    if text.isascii():
        return " ".join(text.replace("\0", " ").split())
    text = " ".join(normalised("NFC", well_formed(text)).replace("\0", " ").split())
    return _UNSPACED.sub(lambda run: f"{_GAP}{_GAP.join(run[0])}{_GAP}", text)


def has_word(term: str) -> bool:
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
    return text if text.isascii() else normalised("NFC", _ACCENTS.sub("", normalised("NFD", text)))


def _locate(text: str, term: str) -> int:
    """Where `term` starts a word, or failing that where it first occurs."""
    first = at = text.find(term)
    while at > 0 and text[at - 1].isalnum():
        at = text.find(term, at + 1)
    return first if at < 0 else at
