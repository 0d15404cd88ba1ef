"""Scores passages by the words that they share with a question: BM25, from SQLite's FTS5, in memory."""

import math
import re
import sqlite3
import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokenglass.text.normal_forms import normalised

# Thai, Chinese, Japanese and Korean do not set each word apart, so every two characters in a row count as one.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]+")
# A document seldom asks anything, so BM25 would take these for rare and telling words.
_ASKING_WORDS = """
    a about an and any are as at be by can could did do does for from had has have how i if in is it many me much my
    of on or please s should tell that the there they this to was we were what when where which who whom whose why
    will with would you
"""
_ASKING = frozenset(_ASKING_WORDS.split())
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~\u2010-\u2027\u3000-\u303f\0]+")
_MAX_TERMS = 64
_LEAST_WEIGHT = 1e-6  # FTS5's, for a word that more than half of the texts have.


class WordIndex:
    """The words of some texts. Case, accents and English endings are ignored. One thread at a time may use it."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        self._database = database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close)
        database.execute(
            "CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )
        with database:
            database.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", enumerate(map(_spaced, texts)))

    def scores(self, question: str) -> NDArray[np.float64]:
        """How much of the question each text has, from 0 to 1, with rare words counting most.

        It is BM25 over what a text of average length would get for having each word once. So the best of some poor
        matches, such as one word in five, still scores low.
        """
        words = dict.fromkeys(_WORD.findall(_spaced(question).lower()))
        terms = [word for word in words if word not in _ASKING][-_MAX_TERMS:]
        scores, full = np.zeros(self._count), 0.0
        for term in terms:  # In quotes, nothing is an operator.
            found = self._database.execute("SELECT rowid, -rank FROM words WHERE words MATCH ?", (f'"{term}"',))
            matches = dict(found.fetchall())
            scores[list(matches)] += list(matches.values())
            full += max(math.log((self._count - len(matches) + 0.5) / (len(matches) + 0.5)), _LEAST_WEIGHT)
        return scores / max(full, scores.max(), _LEAST_WEIGHT)


def _spaced(text: str) -> str:
    def pairs(run: re.Match[str]) -> str:
        return f" {' '.join(run[0][at : at + 2] for at in range(max(len(run[0]) - 1, 1)))} "

    return _UNSPACED.sub(pairs, normalised("NFKC", text))
