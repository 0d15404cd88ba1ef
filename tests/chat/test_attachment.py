import codecs

import pytest
from markdown_it import MarkdownIt

from tokenglass.chat.attachment import MAX_BYTES, Attachment, read_attachment
from tokenglass.errors import InputError

TEXT = "Zoë said “hello”.\nIt costs 5 €.\n\nThe end\n"
ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "utf-16-le"),
    (b"", "utf-16-be"),
    (b"", "cp1252"),
]


@pytest.fixture
def attach(tmp_path):
    def attach(data):
        path = tmp_path / "notes.txt"
        path.write_bytes(data)
        return read_attachment(path)

    return attach


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), ENCODINGS)
def test_every_encoding_and_line_end_reads_the_same(attach, mark, encoding, line_end):
    assert attach(mark + TEXT.replace("\n", line_end).encode(encoding)) == Attachment("notes.txt", TEXT)


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        bytes(range(256)),
        bytes(100),
        bytes(range(1, 32)) * 20,
        b"\x01\0\x02\0\x03\0\x04\0" * 50,
    ],
    ids=["png", "every byte", "zeros", "control bytes", "16-bit numbers"],
)
def test_a_binary_file_is_refused_with_the_limit(attach, data):
    with pytest.raises(InputError, match=r"notes\.txt is not a text file.*1 MiB"):
        attach(data)


def test_a_log_with_terminal_colours_is_text(attach):
    assert attach(b"\x1b[31mno\x1b[0m\n\x0c").text == "\x1b[31mno\x1b[0m\n\x0c"


def test_a_file_over_the_limit_is_refused_with_the_limit(attach):
    assert len(attach(b"a" * MAX_BYTES).text) == 2**20
    with pytest.raises(InputError, match=r"notes\.txt is too large.*1 MiB"):
        attach(b"a" * (MAX_BYTES + 1))


def test_an_empty_file_a_folder_and_a_missing_file_are_refused(attach, tmp_path):
    with pytest.raises(InputError, match="is empty"):
        attach(b" \n")
    for path in (tmp_path, tmp_path / "missing.txt", tmp_path / ("long" * 100)):
        with pytest.raises(InputError, match="is not a file"):
            read_attachment(path)


def test_a_fence_inside_the_file_does_not_close_its_block():
    text = "before\n```\ncode\n`````\nafter\n"
    fences = [token for token in MarkdownIt().parse(Attachment("a.md", text).block) if token.type == "fence"]
    assert [fence.content for fence in fences] == [text]
