"""The text of a PDF, page by page."""

import re
from contextlib import closing
from itertools import accumulate

import pypdfium2
from pypdfium2 import raw

from tokenglass.documents.document import Document, check_characters
from tokenglass.errors import InputError

_BETWEEN_PAGES = "\n\n"
# PDFium writes U+FFFE or U+0002 for a hyphen that broke a word at a line's end. Ligatures would defeat a search.
_TIDIED = str.maketrans(
    {"\ufffe": "", "\x02": "", "\xad": "", "\0": "", "\r": "", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
# A long line that stops in mid-sentence was only wrapped. Short ones keep their ends, as in a table or an address.
_WRAPPED = re.compile(r"(?<=[^\n]{50}[^\W\d]|[^\n]{50},) ?\n(?=[a-zà-ÿа-я])")
_PAGES_NAMED = 5


def parse(data: bytes, name: str) -> Document:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(f"{name} is encrypted. Save a copy with no password, and attach that.") from error
        raise _damaged(name) from error
    pages, scanned, damaged, characters = [], [], [], 0
    for number in range(1, len(pdf) + 1):
        text = ""
        try:
            with closing(pdf[number - 1]) as page:
                text = page.get_textpage().get_text_range().translate(_TIDIED).strip()
                text = _WRAPPED.sub(" ", text)
                if not text and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(number)
        except pypdfium2.PdfiumError:
            damaged.append(number)
        pages.append(text and text + _BETWEEN_PAGES)
        check_characters(characters := characters + len(text), name)
    if scanned and not characters:
        raise InputError(f"{name} is scanned: its pages are pictures, with no text. Run OCR on it, and attach that.")
    if damaged and not characters:
        raise _damaged(name)
    starts = tuple(accumulate(map(len, pages[:-1]), initial=0))
    note = " ".join(filter(None, [_left_out(scanned, "scanned"), _left_out(damaged, "damaged")]))
    return Document(name, "".join(pages).removesuffix(_BETWEEN_PAGES), starts, note=note)


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged, or is not a PDF. Download or save it again.")


def _left_out(numbers: list[int], cause: str) -> str:
    if len(numbers) > _PAGES_NAMED:
        return f"{len(numbers):,} pages are {cause}, and were left out."
    if len(numbers) > 1:
        return f"Pages {', '.join(map(str, numbers[:-1]))} and {numbers[-1]} are {cause}, and were left out."
    return f"Page {numbers[0]} is {cause}, and was left out." if numbers else ""
