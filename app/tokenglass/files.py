"""Reads text and JSON files as people save them: in UTF-8, UTF-16, UTF-32 or Windows-1252."""

import codecs
import json
from pathlib import Path
from typing import Any, BinaryIO

from tokenglass.errors import InputError
from tokenglass.progress import size_text

MAX_BYTES = 64 * 2**20

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def _decode(data: bytes, name: str) -> str:
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(f"{name} is not a text file. Use text saved as UTF-8, UTF-16 or Windows-1252.")


def _likely_encodings(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    # With no mark, UTF-16 and UTF-32 show themselves in Latin text, where every other byte is zero.
    even, odd = data[:4096:2], data[1:4096:2]
    if odd.count(0) > 0.6 * len(odd):
        return ("utf-16-le", "utf-32-le")
    if even.count(0) > 0.6 * len(even):
        return ("utf-16-be", "utf-32-be")
    return ("utf-8", "cp1252")


def read_stream(stream: BinaryIO, name: str, limit: int = MAX_BYTES, *, exact: bool = False) -> str:
    """The stream's text. Unless it is wanted `exact`, every kind of line end becomes `\\n`."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{name} is too large. The limit is {size_text(limit)}.")
    text = _decode(data, name)
    return text if exact else text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = MAX_BYTES, *, exact: bool = False) -> str:
    try:
        with path.open("rb") as file:
            return read_stream(file, path.name, limit, exact=exact)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def parse_json(text: str, name: str) -> Any:
    if not text.strip():
        raise InputError(f"{name} is not valid JSON: it is empty.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name} is nested too deeply or holds a number that is too long.") from error


def read_json(path: Path, limit: int = MAX_BYTES) -> Any:
    return parse_json(read_text(path, limit), path.name)


def read_json_object(path: Path, *, optional: bool = False) -> dict[str, Any]:
    if optional and not path.exists():
        return {}
    value = read_json(path)
    if not isinstance(value, dict):
        raise InputError(f"{path.name} must hold a JSON object, in curly brackets.")
    return value
