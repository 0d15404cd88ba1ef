import io
import zipfile

import psutil
import pytest

from tests.document_files import PICTURE, SAMPLES, docx, paragraph, pdf
from tokenglass.documents import isolation
from tokenglass.documents.parsers.html import visible_text
from tokenglass.documents.reading import read_document
from tokenglass.errors import Cancelled, InputError
from tokenglass.progress import unreported

OFFICE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(100)


def zipped(name):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr(name, "<a/>")
    return output.getvalue()


def parsers():
    return [child for child in psutil.Process().children() if "parsers.child" in " ".join(child.cmdline())]


@pytest.fixture(scope="module")
def slow_pdf():
    """It takes PDFium many seconds and hundreds of MiB."""
    return pdf([b"BT /F 10 Tf " + b"(a) Tj " * 3_000_000 + b"ET"])


def test_a_pdf_gives_its_text_and_not_its_bytes():
    document = read_document(SAMPLES / "attach_invoice.pdf")
    assert "two chairs, 80 euros" in document.text
    assert "%PDF" not in document.text


def test_a_pdf_keeps_its_page_numbers_whatever_its_name_and_says_what_was_left_out(read):
    document = read("download", pdf(["Zoë pays 5 €.", "", PICTURE, "An exam-\nple."]))
    assert list(document.pages()) == [(1, "Zoë pays 5 €."), (4, "An example.")]
    assert document.note == "Page 3 is scanned, and was left out."


def test_a_docx_gives_its_paragraphs_and_tables_without_what_was_deleted(read):
    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("tea", "3 €"))
    deleted = "<w:p><w:del><w:r><w:delText>Gone</w:delText></w:r></w:del><m:oMath/></w:p>"
    document = read("menu.docx", docx(f"{paragraph('a &lt;b&gt; 李')}{deleted}<w:tbl><w:tr>{cells}</w:tr></w:tbl>"))
    assert (document.text, document.note) == ("a <b> 李\n\ntea | 3 €", "Its equations were left out.")


def test_a_web_page_is_read_in_the_encoding_that_it_declares(read):
    page = '<meta charset="windows-1251"><title>x</title><p>Да &amp; нет'
    assert read("page.HTM", page.encode("cp1251")).text == "Да & нет"


def test_an_empty_title_or_script_in_xhtml_does_not_hide_the_page(read):
    assert read("page.xhtml", b'<head><title/><script src="a/b.js" /></head><p>Hello</p>').text == "Hello"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<h1>Sums</h1><p>2*3*4 is un<b>believ</b>able,\n  __init__<br>next",
            "Sums\n\n2*3*4 is unbelievable, __init__\nnext",
        ),
        ("<style>p{}</style>a<script>x()</script><!-- b --><p hidden>c<p style='display: none'>d", "a"),
        ("<ol start=3><li>one<li>two<ul><li>in</ul></ol>", "3. one\n4. two\n  - in"),
        ("<table><tr><th>Name<th>Price<tr><td><p>tea<p>green<td>3<tr><td><td>4", "Name | Price\ntea green | 3\n | 4"),
        ("<pre>def f():\n    <b>return</b> 1</pre>", "def f():\n    return 1"),
        ("10<sup>2</sup> on the 2<sup>nd</sup>", "10^2 on the 2nd"),
    ],
    ids=["prose", "hidden", "lists", "table", "code", "raised"],
)
def test_html_becomes_what_a_reader_sees(html, text):
    assert visible_text(html) == text


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("scan.pdf", lambda: pdf([PICTURE, PICTURE]), "is scanned.*OCR"),
        ("locked.pdf", lambda: pdf(["Secret"], encrypted=True), "is encrypted"),
        ("cut.pdf", lambda: pdf(["Text"])[:200], "is damaged"),
        ("blank.pdf", lambda: pdf([""]), "has no text"),
        ("bomb.docx", lambda: docx("", styles=bytes(120 * 2**20)), "unpacks to 120 MiB, and the limit is 100 MiB"),
        ("cut.docx", lambda: docx(paragraph("Text"))[:150], "is damaged"),
        ("locked.docx", lambda: OFFICE + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        ("old.doc", lambda: OFFICE, "is in an old Microsoft Office format"),
        ("sheet.xlsx", lambda: zipped("xl/workbook.xml"), "is an archive, or an office file other than DOCX"),
        ("notes.txt", lambda: rb"{\rtf1\ansi caf\'e9}", "is RTF"),
        ("page.mht", lambda: b"MIME-Version: 1.0\r\n\r\ncaf=C3=A9", "is a web archive"),
        ("deep.html", lambda: b"<div>" * 3000 + b"a", "is nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-5:] else "",
)
def test_a_file_with_no_text_to_give_is_refused_with_the_cause(read, name, make, cause):
    with pytest.raises(InputError, match=f"{name} {cause}"):
        read(name, make())


@pytest.mark.parametrize(
    ("limits", "cause"),
    [(isolation.Limits(seconds=0.3), "more than 0.3 s"), (isolation.Limits(memory=60 * 2**20), "60 MiB of memory")],
)
def test_a_parser_that_passes_a_limit_is_ended(slow_pdf, limits, cause):
    with pytest.raises(InputError, match=cause):
        isolation.parse("pdf", slow_pdf, "slow.pdf", unreported, limits)
    assert not parsers()


def test_a_parser_that_dies_gives_a_message(slow_pdf):
    with pytest.raises(InputError, match=r"Reading slow\.pdf crashed the reader"):
        isolation.parse("pdf", slow_pdf, "slow.pdf", lambda _: [parser.kill() for parser in parsers()])


def test_cancelling_ends_the_parser(slow_pdf):
    def cancel(progress):
        raise Cancelled

    with pytest.raises(Cancelled):
        isolation.parse("pdf", slow_pdf, "slow.pdf", cancel)
    assert not parsers()
