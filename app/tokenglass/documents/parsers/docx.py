"""The text of a Word document. mammoth turns it into HTML, with its lists, tables and footnotes."""

import io
import zipfile

import mammoth

from tokenglass.documents.document import MAX_FILE_BYTES, Document
from tokenglass.documents.parsers.html import visible_text
from tokenglass.errors import InputError
from tokenglass.progress import size_text


def parse(data: bytes, name: str) -> Document:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile never unpacks more than a member's stated size, so a false one gains nothing.
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_FILE_BYTES:
            raise InputError(f"{name} unpacks to {size_text(unpacked)}, and the limit is {size_text(MAX_FILE_BYTES)}.")
        result = mammoth.convert_to_html(
            io.BytesIO(data), convert_image=lambda image: [], include_embedded_style_map=False
        )
    except InputError:
        raise
    except Exception as error:  # The archive, its XML and mammoth each have exceptions of their own.
        raise InputError(f"{name} is damaged, or is not a DOCX file. Save it again from a word processor.") from error
    equations = any("oMath" in message.message for message in result.messages)
    return Document(name, visible_text(result.value), note="Its equations were left out." if equations else "")
