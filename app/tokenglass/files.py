"""Reads text and JSON files as people save them: in UTF-8, UTF-16, UTF-32 or Windows-1252."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tokenglass import charsets
from tokenglass.errors import InputError
from tokenglass.progress import size_text

MAX_BYTES = 64 * 2**20
MAX_TEXT_BYTES = 8 * 2**20
"""For what people write: a prompt, a schema, or steering examples."""
MAX_DEPTH = 100
MAX_VALUES = 25_000_000

_CHUNK = 2**20
_VISIBLE = re.compile(r"[^\s\ufeff]")  # Files that were joined can each bring a byte order mark.
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_SLIPS = (
    (re.compile(r",\s*[]}]"), "a comma cannot come before a closing bracket"),
    (re.compile(r"//|/\*|#"), "it cannot hold comments"),
    (re.compile("```"), "it is inside a Markdown code fence"),
    (re.compile("['‘“”]"), "text must be in straight double quotes"),
    (re.compile("True|False|None"), "write true, false and null in place of Python's words"),
    (re.compile("\xa0"), "it has a no-break space, as text from a web page can"),
    (re.compile(r"\\rtf"), "it was saved as rich text"),
)


def read_limited(stream: BinaryIO, name: str, limit: int) -> bytes:
    data = stream.read(limit + 1)
    check_size(len(data), name, limit)
    return data


def check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise InputError(f"{name} is too large. The limit is {size_text(limit)}.")


@contextlib.contextmanager
def opened(path: Path, limit: int) -> Iterator[BinaryIO]:
    """The file, for reading its bytes. Any fault of the file is an `InputError`."""
    try:
        check_size(path.stat().st_size, path.name, limit)
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:  # A NUL or a lone surrogate.
        raise InputError(f"Cannot read {str(path)!a}: no file can have that name.") from error


def read_stream(stream: BinaryIO, name: str, limit: int = MAX_BYTES) -> str:
    """The stream's text. Every kind of line end becomes `\\n`.

    Nobody is told of a guess here, so one other than Windows-1252 is refused.
    """
    decoded = charsets.decode(read_limited(stream, name, limit), name)
    if decoded.encoding and decoded.encoding != charsets.WESTERN:
        raise InputError(f"{name} seems to be in {charsets.title(decoded.encoding)}. Save it as UTF-8.")
    return charsets.with_plain_line_ends(decoded.text)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    with opened(path, limit) as file:
        return read_stream(file, path.name, limit)


def read_unicode(path: Path, limit: int = MAX_BYTES) -> str:
    """A file that a program wrote, such as a model's. It is Unicode, as JSON must be, so a launch needs no chardet."""
    with opened(path, limit) as file:
        return unicode_text(read_limited(file, path.name, limit), path.name)


def unicode_text(data: bytes, name: str) -> str:
    return charsets.with_plain_line_ends(charsets.decode(data, name, json.detect_encoding(data)).text)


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


def check_shape(text: str, name: str, *, max_depth: int = MAX_DEPTH, step: int = _CHUNK, values: int = 0) -> int:
    """Count the values and levels of JSON text, `step` characters at a time, and refuse too many.

    This comes before parsing, since a parsed value takes up to 30 times the room of its text. For text that comes
    in parts, `values` is the count that the last part returned.
    """
    depth = quotes = 0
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
    return values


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
    value = parse_json(read_unicode(path), path.name)
    if not isinstance(value, dict):
        raise InputError(f"{path.name} must hold a JSON object, in curly brackets.")
    return value
