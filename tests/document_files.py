"""Writes small PDF and DOCX files, and installs the embedding model, for tests and benchmarks."""

import io
import shutil
import textwrap
import zipfile
import zlib
from pathlib import Path

from huggingface_hub import snapshot_download

from tokenglass.folders import data_folder
from tokenglass.library import embedding_model

SAMPLES = Path(__file__).parent / "data" / "documents"
HANDBOOK = Path(__file__).parent / "benchmarks" / "documents" / "handbook.txt"
PICTURE = None
"""In the place of a page's text, it makes a page that is only a picture."""

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_MATHS = "http://schemas.openxmlformats.org/officeDocument/2006/math"


def published_embedding_model():
    """Its files, in the Hub client's cache."""
    files = [embedding_model.GRAPH, embedding_model.TOKENIZER]
    return Path(snapshot_download(embedding_model.REPOSITORY, revision=embedding_model.REVISION, allow_patterns=files))


def install_embedding_model(published):
    return shutil.copytree(published, data_folder() / "models" / embedding_model.NAME)


def handbook_opening(folder):
    """A file that is only just too long to be read whole, so that it is indexed quickly."""
    path = folder / "opening.txt"
    path.write_text(HANDBOOK.read_text(encoding="utf-8")[:9500], encoding="utf-8")
    return path


def pdf(pages, *, encrypted=False):
    """Each page is text, which is wrapped as a word processor would; `PICTURE`; or the bytes of its drawing."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        drawing = zlib.compress(_drawing(page), 1)
        objects += [
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F 3 0 R >> >> "
            b"/Contents %d 0 R >>" % (len(objects) + 2),
            b"<< /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream" % (len(drawing), drawing),
        ]
    body, offsets = bytearray(b"%PDF-1.4\n"), []
    for number, content in enumerate(objects, 1):
        offsets.append(len(body))
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    table = b"".join(b"%010d 00000 n \n" % offset for offset in offsets)
    key = b"<%s>" % (b"ab" * 32)
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O %s /U %s >> /ID [<01> <01>]" % (key, key)
    size = len(objects) + 1
    ending = b"xref\n0 %d\n0000000000 65535 f \n%strailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(body) + ending % (size, table, size, lock * encrypted, len(body))


def _drawing(page):
    if page is PICTURE:
        return b"595 0 0 842 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G ID \x80\x80\x80\x80 EI"
    if isinstance(page, bytes):
        return page
    lines = [line for paragraph in page.split("\n") for line in textwrap.wrap(paragraph, 100, break_on_hyphens=False)]
    shown = (b"<%s> '" % line.encode("cp1252", "replace").hex().encode() for line in lines)
    return b"BT /F 10 Tf 12 TL 50 800 Td %s ET" % b" ".join(shown)


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, **other_parts):
    """`body` is WordprocessingML. `other_parts` are whole files under word/."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        whole = f'<w:document xmlns:w="{_WORD}" xmlns:m="{_MATHS}"><w:body>{body}</w:body></w:document>'
        for name, content in {"document": whole, **other_parts}.items():
            archive.writestr(f"word/{name}.xml", content)
    return output.getvalue()
