"""Reads text and JSON files as people save them: in UTF-8, UTF-16, UTF-32 or Windows-1252."""

import codecs
import json
import re
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

from tokenglass.errors import InputError
from tokenglass.progress import size_text

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 25_000_000

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# Western text has a few accented letters among plain ones. Other scripts, and UTF-8, have runs of such bytes.
_ACCENTED, _RUN = re.compile(rb"[\x80-\xff]"), re.compile(rb"[\xa1-\xff][\x80-\xff]{3,}")
_UTF8_CHARACTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe2\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}")
_CHUNK = 2**20
_VISIBLE = re.compile(r"\S")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_SLIPS = (
    (re.compile(r",\s*[]}]"), "a comma cannot come before a closing bracket"),
    (re.compile(r"//|/\*|#"), "it cannot hold comments"),
    (re.compile("```"), "it is inside a Markdown code fence"),
    (re.compile("['‘“”]"), "text must be in straight double quotes"),
)


def _decode(data: bytes, name: str) -> str:
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            if encoding == "cp1252":
                _check_western(data[:_CHUNK], name)
            return text.lstrip("\ufeff")  # Saving a file again can add a second mark.
    raise InputError(f"{name} is not a text file. Use text saved as UTF-8, UTF-16 or Windows-1252.")


def _check_western(data: bytes, name: str) -> None:
    """Almost any bytes decode as Windows-1252, into the wrong letters."""
    if _UTF8_CHARACTER.search(data) or sum(map(len, _RUN.findall(data))) > len(_ACCENTED.findall(data)) / 2:
        raise InputError(f"{name} is damaged, mixes encodings, or is in one that cannot be told. Save it as UTF-8.")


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
        _refuse_size(name, limit)
    text = _decode(data, name)
    return text if exact else text.replace("\r\n", "\n").replace("\r", "\n")


def _refuse_size(name: str, limit: int) -> NoReturn:
    raise InputError(f"{name} is too large. The limit is {size_text(limit)}.")


def read_text(path: Path, limit: int = MAX_BYTES, *, exact: bool = False) -> str:
    try:
        if path.stat().st_size > limit:
            _refuse_size(path.name, limit)
        with path.open("rb") as file:
            return read_stream(file, path.name, limit, exact=exact)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:  # A NUL or a lone surrogate.
        raise InputError(f"Cannot read {str(path)!a}: no file can have that name.") from error


def parse_json(text: str, name: str, *, lines: bool = False) -> Any:
    """With `lines`, several values in a row, as in JSON Lines, make a list."""
    if not text or text.isspace():
        raise InputError(f"{name} is not valid JSON: it is empty.")
    check_shape(text, name)
    # A hook in Python lets other threads, such as the window's, run while a large file is parsed.
    decoder, position = json.JSONDecoder(object_hook=lambda members: members), 0
    values: list[Any] = []
    try:
        while start := _VISIBLE.search(text, position):
            if values and not lines:
                raise json.JSONDecodeError("Extra data", text, start.start())
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} is not valid JSON: {_slip(error)} (line {error.lineno}, column {error.colno})."
        ) from error
    except ValueError as error:
        raise InputError(f"{name} holds a number that is too long.") from error
    return values[0] if len(values) == 1 else values


def check_shape(text: str, name: str, *, max_depth: int = MAX_DEPTH, step: int = _CHUNK) -> None:
    """Count the values and levels of JSON text, `step` characters at a time, and refuse too many.

    This comes before parsing, since a parsed value takes up to 30 times the room of its text.
    """
    depth = values = quotes = 0
    escape = b""
    for start in range(0, len(text), step):
        chunk = (escape + text[start : start + step].encode("ascii", "replace")).replace(b"\\\\", b"")
        escape = b"\\" * chunk.endswith(b"\\")
        marks = np.frombuffer(chunk.replace(b'\\"', b"").translate(None, _NOT_STRUCTURE), np.uint8)
        is_quote = marks == ord('"')
        marks = marks[~is_quote & ((quotes + is_quote.cumsum()) % 2 == 0)]
        opening, closing = np.isin(marks, list(b"[{")), np.isin(marks, list(b"]}"))
        if depth + (opening.cumsum() - closing.cumsum()).max(initial=0) > max_depth:
            raise InputError(f"{name} is nested too deeply. The limit is {max_depth} levels.")
        depth += int(opening.sum() - closing.sum())
        quotes += int(is_quote.sum())
        if (values := values + len(marks)) > MAX_VALUES:
            raise InputError(f"{name} holds too many values. The limit is {MAX_VALUES:,}.")


def _slip(error: json.JSONDecodeError) -> str:
    """The usual slips of a file that was written by hand, which the parser reports only by what it expected."""
    text, at = error.doc, error.pos
    if not _VISIBLE.search(text, at):
        return "it ends too soon"
    before = text[max(at - 200, 0) : at].rstrip()[-1:]
    near = text[at : at + 200]
    found = (cause for pattern, cause in _SLIPS if pattern.match(near) or (before == "," and pattern.match(f",{near}")))
    return next(found, error.msg.removesuffix(" at"))


def read_json(path: Path, limit: int = MAX_BYTES, *, lines: bool = False) -> Any:
    return parse_json(read_text(path, limit), path.name, lines=lines)


def read_json_object(path: Path, *, optional: bool = False) -> dict[str, Any]:
    if optional and not path.exists():
        return {}
    value = read_json(path)
    if not isinstance(value, dict):
        raise InputError(f"{path.name} must hold a JSON object, in curly brackets.")
    return value
