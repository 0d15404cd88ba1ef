import pytest

from tokenglass.errors import InputError
from tokenglass.files import read_json_object, read_text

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
