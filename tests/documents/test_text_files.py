import codecs

import pytest

from tests.document_files import SAMPLES
from tokenglass import charsets
from tokenglass.documents.document import MAX_CHARACTERS, MAX_FILE_BYTES
from tokenglass.documents.reading import in_encoding, read_document
from tokenglass.errors import InputError

TEXT = "Zoë said “hello”.\nIt costs 5 €.\n\nThe end\n"
POLISH = "Proszę o przesłanie faktury za świadczone usługi. Są one związane z umową, którą podpisaliśmy w Łodzi."
ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "utf-16-le"),
    (b"", "utf-16-be"),
    (b"", "cp1252"),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), ENCODINGS)
def test_every_encoding_and_line_end_reads_the_same_and_only_a_guess_is_named(read, mark, encoding, line_end):
    document = read("notes.txt", mark + TEXT.replace("\n", line_end).encode(encoding))
    assert (document.text, document.encoding) == (TEXT, "cp1252" if encoding == "cp1252" else None)


@pytest.mark.parametrize(
    ("name", "words", "guess"),
    [
        ("attach_cp1250.csv", "Łomża;piękna łąka", "Windows-1250"),
        ("polish-latin2.txt", "Dziękuję, Michał z Łodzi", "Central European"),
        ("code-1251.txt", "# шаг 1: для x из нас", "Windows-1251"),
        ("code-shiftjis.txt", "// ファイルを開く", "Japanese"),
        ("table-gbk.csv", "1,男\n2,女", "Simplified Chinese"),
        ("portuguese-1252.txt", "“AMANHÃ”. Obrigado pela atenção", "Windows-1252"),
    ],
)
def test_an_older_encoding_is_read_and_named(name, words, guess):
    document = read_document(SAMPLES / name)
    assert words in document.text
    assert guess in charsets.title(document.encoding)


@pytest.mark.parametrize("encoding", ["cp1250", "iso8859-2"])
def test_the_two_central_european_encodings_are_told_apart(read, encoding):
    assert read("list.txt", POLISH.encode(encoding)).text == POLISH


@pytest.mark.parametrize(
    "text", ["item,price\ntea,£3.50\n", "# naïve approach", "Città è bella, però più cara.", "“Café…”", "½ cup"]
)
def test_a_line_of_western_text_is_not_taken_for_another_encoding(read, text):
    document = read("notes.txt", text.encode("cp1252"))
    assert (document.text, document.encoding) == (text, "cp1252")


def test_a_wrong_guess_can_be_changed_with_or_without_the_file(read):
    data = "Όχι".encode("cp1253")
    guessed = read("greek.txt", data)
    assert guessed.text != "Όχι"
    assert in_encoding(guessed, "Windows-1253") == read("greek.txt", data, "Windows-1253")
    assert in_encoding(guessed, "Windows-1253").text == "Όχι"


def test_every_encoding_that_is_offered_goes_by_the_name_that_is_shown():
    assert [charsets.codec_name(shown) for shown, _ in charsets.LEGACY.values()] == list(charsets.LEGACY)


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("klingon", "no encoding 'klingon'"), ("zlib", "no encoding"), ("a\0", "no encoding"), ("utf-8", "file in UTF-8")],
)
def test_an_encoding_that_cannot_serve_is_refused(read, encoding, cause):
    with pytest.raises(InputError, match=cause):
        read("notes.txt", TEXT.encode("cp1252"), encoding)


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
def test_a_binary_file_is_refused_with_the_kinds_that_can_be_read(read, data):
    with pytest.raises(InputError, match=r"notes\.txt is not a text file.*PDF, DOCX, HTML"):
        read("notes.txt", data)


@pytest.mark.parametrize("text", ["\x1b[31mno\x1b[0m\n\x0c", "a", "+AGE-", "x" * 300_000 + "é"], ids=len)
def test_odd_text_in_utf_8_is_read_as_it_is(read, text):
    assert read("log.txt", text.encode()).text == text


def test_the_limits_are_named(read, tmp_path):
    assert len(read("notes.txt", b"a" * MAX_CHARACTERS).text) == MAX_CHARACTERS
    with pytest.raises(InputError, match=r"notes\.txt has too much text.*5,000,000"):
        read("notes.txt", b"a" * (MAX_CHARACTERS + 1))
    with (tmp_path / "huge.pdf").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match=r"huge\.pdf is too large.*100 MiB"):
        read_document(tmp_path / "huge.pdf")


def test_an_empty_file_a_folder_and_a_missing_file_are_refused(read, tmp_path):
    for name, data in (("notes.txt", b" \n"), ("notes.pdf", b"")):
        with pytest.raises(InputError, match="is empty"):
            read(name, data)
    for path in (tmp_path, tmp_path / "missing.txt", tmp_path / ("long" * 100)):
        with pytest.raises(InputError, match="is not a file"):
            read_document(path)
