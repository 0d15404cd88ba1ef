import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenglass.errors import InputError
from tokenglass.files import check_shape, parse_json, read_json_object, read_text

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "Zoë 李.txt"


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
def test_a_byte_order_mark_names_the_encoding(file, encoding):
    file.write_bytes("\ufeff你好 🦙".encode(encoding))
    assert read_text(file) == "你好 🦙"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", *WIDE])
def test_latin_text_needs_no_mark_and_any_line_end_will_do(file, encoding):
    file.write_bytes("Zoë said “hi”\r\nb\rc\n".encode(encoding))
    assert read_text(file) == "Zoë said “hi”\nb\nc\n"


def test_the_limit_is_exact(file):
    file.write_bytes(b"abc")
    assert read_text(file, limit=3) == "abc"
    with pytest.raises(InputError, match="too large"):
        read_text(file, limit=2)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        (bytes(64), "not a text file"),
        (b"", "not valid JSON"),
        (b'{\n"a": }', "line 2, column 6"),
        (b"[" * 200_000, "nested too deeply"),
        (b"[]", "JSON object"),
    ],
    ids=["picture", "zeros", "empty", "syntax", "deep", "list"],
)
def test_an_unusable_file_is_refused_with_the_cause(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_json_object(file)


def test_a_missing_file_is_named_unless_it_is_optional(file):
    assert read_json_object(file, optional=True) == {}
    with pytest.raises(InputError, match=file.name):
        read_json_object(file)


@pytest.mark.parametrize(
    "data",
    [
        "Привет, как дела?".encode("cp1251"),
        "你好世界, 再见朋友".encode("gbk"),
        "こんにちは、世界".encode("shift-jis"),
        "Zoë said".encode() + " café".encode("cp1252"),
        "It’s cut: é".encode()[:-1],
    ],
    ids=["Cyrillic", "Chinese", "Japanese", "mixed", "cut"],
)
def test_another_encoding_is_refused_and_not_read_as_the_wrong_letters(file, data):
    file.write_bytes(data)
    with pytest.raises(InputError, match="as UTF-8"):
        read_text(file)


@pytest.mark.parametrize("text", ["« L’été… » déjà", "«\xa0café\xa0»", "“Ação”, Grüße, ¿Qué?", "“Café…”", "hääyö"])
def test_western_text_is_not_taken_for_another_encoding(file, text):
    file.write_bytes(text.encode("cp1252"))
    assert read_text(file) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": [1,\n]}', "comma"),
        ('{"a": 1,}', "comma"),
        ("// Mine\n{}", "comments"),
        ("```json\n{}\n```", "fence"),
        ("{'a': 1}", "double quotes"),
        ('{"a": False}', "Python's words"),
        ('{\n\xa0"a": 1}', "no-break space"),
        ("{\\rtf1 {}}", "rich text"),
        ('{"a": [1, 2', "ends too soon"),
        ("{} {}", "Extra data"),
    ],
)
def test_a_slip_in_json_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_json(text, "a.json")


def test_joined_files_may_each_have_a_byte_order_mark():
    assert parse_json('{"a": 1}\n\ufeff{"a": 2}\n', "a.jsonl", lines=True) == [{"a": 1}, {"a": 2}]


@given(st.text('[]{}"\\,é', max_size=12), st.integers(1, 9))
def test_nesting_is_counted_exactly_whatever_the_strings_hold(text, chunk):
    assert parse_json(json.dumps([text, {text: text}]), "a.json") == [text, {text: text}]
    check_shape(json.dumps([text, {text: text}]), "a.json", max_depth=2, step=chunk)
    with pytest.raises(InputError, match="nested too deeply"):
        check_shape(json.dumps([text, [text, []]]), "a.json", max_depth=2, step=chunk)
