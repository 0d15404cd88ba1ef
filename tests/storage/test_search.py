import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.storage.samples import begin_reply, chat_of, stream
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Node
from tokenglass.storage.archive import Archive


@pytest.fixture
def archive():
    with Archive() as archive:
        code = chat_of("Review this", id="code")
        code.add(code.path()[0], Node("user", "", (Attachment("parser.cpp", 'vector<int> c++ "NEAR" *** x->y'),)))
        archive.add(
            [
                chat_of("Why is the sky blue?", "Rayleigh scattering, and not the sea.", id="sky", title="Optics"),
                chat_of("Un café à Zürich", "Привет, мир", id="cafe"),
                chat_of("日本の首都はどこですか", "首都はTokyo東京です。안녕하세요", id="japan"),
                chat_of("नमस्ते दुनिया", "สวัสดีครับ a llama🦙here", id="hindi"),
                code,
            ]
        )
        yield archive


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("optics", "sky"),
        ("RAYL", "sky"),
        ("blue scatter", "sky"),
        ("blue zürich", ""),
        ("leigh", ""),
        ("cafe zurich", "cafe"),
        ("cafe\u0301", "cafe"),
        ("ПРИВ", "cafe"),
        ("首都", "japan"),
        ("京", "japan"),
        ("都首", ""),
        ("どこ tokyo", "japan"),
        ("하세", "japan"),
        ("दुनि", "hindi"),
        ("दिन", ""),
        ("ครับ", "hindi"),
        ("🦙", "hindi"),
        ("parser.cpp", "code"),
        ("vector<int>", "code"),
        ('"NEAR', "code"),
        ("***", "code"),
        ("->", "code"),
        ("sky OR cafe", ""),
        ("sky NOT sea", "sky"),
        ("text:sky", ""),
        ("(sky* -", "sky"),
    ],
)
def test_a_query_is_plain_text_that_matches_the_start_of_words(archive, query, expected):
    assert [chat.id for chat in archive.search(query)] == expected.split()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.one_of(st.sampled_from("\"'*^:(){}-+ \0\x1f\ud800"), st.characters())))
def test_no_query_is_an_error(archive, query):
    assert len(archive.search(query)) <= 5
    assert archive.notice is None


def test_chats_come_newest_first(archive):
    chats = [chat_of("Tulips") for _ in range(3)]
    for chat, updated in zip(chats, [20, 30, 10], strict=True):
        chat.updated = updated
    archive.add(chats)
    assert [chat.updated for chat in archive.search("tulip")] == [30, 20, 10]
    assert [chat.updated for chat in archive.search("  ")][-3:] == [30, 20, 10]


@pytest.mark.parametrize(("word", "query"), [("cat", "CAT"), ("Köln", "koln"), ("東京都", "京都")])
def test_the_snippet_is_one_short_line_around_the_match(archive, word, query):
    archive.save(chat_of("Long", "education\n" * 50 + f"the {word} sat\n" + "more " * 50))
    [chat] = archive.search(query)
    assert f" the {word} sat more" in chat.snippet
    assert chat.snippet[0] == chat.snippet[-1] == "…"
    assert len(chat.snippet) < 130


def test_a_running_reply_is_found_by_a_word_split_between_saves(archive):
    chat = chat_of("Name an animal")
    node = begin_reply(chat, chat.path()[0])
    archive.save(chat, stream(node, "An aard"))
    assert archive.search("aardvark") == []
    archive.save(chat, stream(node, "vark"))
    assert [found.snippet for found in archive.search("aardvark")] == ["An aardvark"]


def test_search_follows_renaming_and_deleting(archive):
    archive.rename("sky", "Physics")
    assert (len(archive.search("optics")), len(archive.search("physics"))) == (0, 1)
    archive.delete("sky")
    assert archive.search("physics") == []
    archive.purge()
    assert len(archive.search("zurich")) == 1
