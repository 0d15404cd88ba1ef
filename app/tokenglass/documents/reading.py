"""Reads a file as a document: tells its kind, and gets its text or says why there is none."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tokenglass import charsets
from tokenglass.documents import isolation
from tokenglass.documents.document import MAX_FILE_BYTES, Document, check_characters
from tokenglass.errors import InputError
from tokenglass.files import opened, read_limited
from tokenglass.progress import Report, unreported
from tokenglass.text.tokenizer import well_formed

_KINDS = "Attach a PDF, DOCX, HTML, text or code file."
_SUFFIXES = {".pdf": "pdf", ".docx": "docx", ".html": "html", ".htm": "html", ".xhtml": "html"}
_OFFICE_CONTAINER = bytes.fromhex("d0cf11e0a1b11ae1")
_CONTROL = re.compile(r"[\x01-\x07\x0e-\x1a\x1c-\x1f]")  # Logs have tabs, backspaces and escapes, but not these.

D = TypeVar("D", bound=Document)


def read_document(path: Path, encoding: str | None = None, report: Report = unreported) -> Document:
    """`encoding` is for text and HTML, in the place of a guess. `report` can cancel the wait for a parser."""
    name = well_formed(path.name)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises in a folder that may not be read
        raise InputError(f"{name} is not a file that can be read. {_KINDS}")
    with opened(path, MAX_FILE_BYTES) as file:
        data = read_limited(file, name, MAX_FILE_BYTES)
    kind = _kind(data, name, path.suffix.lower())
    if kind in ("pdf", "docx"):
        document = isolation.parse(kind, data, name, report)
    else:
        if kind is None:  # No encoding takes more than four bytes for a character, so this needs no decoding.
            check_characters(len(data) // 4 - 1, name)
        document = _text(data, name, encoding)
        if kind == "html":
            parsed = isolation.parse(kind, well_formed(document.text).encode(), name, report)
            document = replace(parsed, encoding=document.encoding)
    check_characters(len(document.text), name)
    if not document.text.strip():
        raise InputError(f"{name} has no text." if kind else f"{name} is empty.")
    return document


def in_encoding(document: D, encoding: str) -> D:
    """A document whose encoding was guessed, read in another. Its text gives its bytes back, so no file is needed."""
    assert document.encoding
    try:
        data = document.text.encode(document.encoding)
    except UnicodeError as error:  # An HTML entity can stand for a character that the page's encoding lacks.
        raise InputError(f"The encoding of {document.name} cannot be changed. Save it as UTF-8.") from error
    text = charsets.decode(data, document.name, encoding).text
    return replace(document, text=text, encoding=charsets.codec_name(encoding))


def _kind(data: bytes, name: str, suffix: str) -> str | None:
    """A file's first bytes count for more than its name. None is for text."""
    if not data:
        return None
    if data.startswith(b"%PDF-"):
        return "pdf"
    if data.startswith(b"PK\3\4"):
        if suffix != ".docx" and b"word/document" not in data:
            raise InputError(f"{name} is an archive, or an office file other than DOCX. {_KINDS}")
        return "docx"
    if data.startswith(_OFFICE_CONTAINER):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError(f"{name} is encrypted. Save a copy with no password, and attach that.")
        raise InputError(f"{name} is in an old Microsoft Office format. Save it as DOCX or PDF, and attach that.")
    if data.startswith(b"{\\rtf") or suffix in (".mht", ".mhtml"):  # They would pass for text, and reach the model raw.
        form = "RTF" if data.startswith(b"{") else "a web archive"
        raise InputError(f"{name} is {form}. Save it as PDF or plain text, and attach that.")
    return _SUFFIXES.get(suffix)


def _text(data: bytes, name: str, encoding: str | None) -> Document:
    try:
        decoded = charsets.decode(data, name, encoding)
    except charsets.NotTextError as error:
        raise InputError(f"{error} {'Name another encoding.' if encoding else _KINDS}") from error
    # Almost any bytes decode in an older encoding, and small 16-bit numbers decode as UTF-16.
    sample = decoded.text[: 2**16]
    if len(_CONTROL.findall(sample)) > max(2, len(sample) // 20):
        raise InputError(f"{name} is not a text file. {_KINDS}")
    return Document(name, well_formed(charsets.with_plain_line_ends(decoded.text)), encoding=decoded.encoding)
