import sqlite3
import unicodedata

import pytest

from tests.storage.samples import chat_of
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Node
from tokenglass.storage.archive import Archive
from tokenglass.storage.matches import Match, find_matches

TEXT = (
    "Rayleigh saw İstanbul, a Cafe\u0301 in Zürich. Привет! "
    "首都はTokyo東京 か\u3099 नमस्ते दुनिया llama🦙 parser.cpp a -> b ray"
)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("RAY", ["Ray", "ray"]),
        ("leigh", []),
        ("zurich café", ["Cafe\u0301", "Zürich"]),
        ("istanbul", ["İstanbul"]),
        ("ПРИВ", ["Прив"]),
        ("都", ["都"]),
        ("都首", []),
        ("tokyo東", ["Tokyo東"]),
        ("が", ["か\u3099"]),
        ("दुनि", ["दुनि"]),
        ("दिन", []),
        ("🦙", ["🦙"]),
        ("parser-c", ["parser.c"]),
        ('"saw*', ["saw"]),
        ("->", ["->"]),
        ("(", []),
    ],
)
def test_matches_are_found_exactly_where_the_search_finds_the_chat(query, expected):
    chat = chat_of(TEXT, title="Untold")
    assert [TEXT[match.start : match.end] for match in find_matches(chat, query)] == expected
    with Archive() as archive:
        archive.add([chat])
        assert bool(archive.search(query)) == bool(expected)


def test_the_shown_branch_comes_first_and_files_count():
    chat = chat_of("Hi", "An egg")
    question, hidden = chat.path()
    shown = chat.add(question, Node("user", "Eggs", (Attachment("a.txt", "1 egg"), Attachment("egg.txt", "none"))))
    assert find_matches(chat, "egg") == [
        Match(shown, 0, 3),
        Match(shown, 2, 5, 0),
        Match(shown, 0, 0, 1),
        Match(hidden, 3, 6),
    ]
    assert (chat.show(hidden), chat.path()) == ([hidden], [question, hidden])
    assert find_matches(chat, " ") == []


def test_only_the_first_ten_thousand_matches_are_listed():
    chat = chat_of("a " * 6000, "a " * 6000)
    matches = find_matches(chat, "a")
    assert (len(matches), matches[-1]) == (10_000, Match(chat.last, 7998, 7999))


def test_a_long_run_of_marks_is_normalised_in_short_pieces_and_outside_the_lock(home, monkeypatch):
    """The time that Python takes for a run grows with its square."""
    marks, lengths, locked, normalize = "\u0301\u0316" * 45_000, [], [], unicodedata.normalize

    def watched(form, text):
        lengths.append(len(text))
        if "needle" in text:
            with sqlite3.connect(home / "chats.db", 0) as other:
                locked.append(other.execute("BEGIN IMMEDIATE").connection.in_transaction)
            other.close()
        return normalize(form, text)

    with Archive() as archive:
        monkeypatch.setattr(unicodedata, "normalize", watched)
        archive.add([chat := chat_of(f"a{marks} needle", title="Marks")])
        assert locked == [True]  # Another writer got the lock at once.
        monkeypatch.setattr(
            unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text)
        )
        assert [len(archive.search(query)) for query in ("néedle", f"a{marks}"[:30_000])] == [1, 1]
        assert len(find_matches(chat, "needle")) == 1
    assert max(lengths) < 100
