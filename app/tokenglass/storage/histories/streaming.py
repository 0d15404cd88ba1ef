"""Reads a long JSON list an item at a time.

Parsed whole, a history takes many times its size in memory, and each garbage collection over it stalls the window.
"""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from tokenglass.files import check_shape

CHUNK = 2**20

_FIRST, _NEXT = re.compile(r"\s*\[\s*(?={)"), re.compile(r"\s*,\s*(?={)")
_END = re.compile(r"\s*]\s*")


def list_items(stream: IO[bytes], name: str) -> Iterator[tuple[Any, int]]:
    """The objects of a list in UTF-8, each with about how many bytes lie before it.

    Anything else raises `ValueError` when it is reached. `files.parse_json` can read more, and words the faults.
    """
    decoder, parser = codecs.getincrementaldecoder("utf-8-sig")(), json.JSONDecoder()
    text, at, passed, before = "", 0, 0, _FIRST
    while True:
        try:
            while start := before.match(text, at):
                item, at = parser.raw_decode(text, start.end())
                before = _NEXT
                yield item, passed + start.end()
        except json.JSONDecodeError:
            pass  # The item may only be cut short.
        # An item that is still incomplete doubles the read, so that it is parsed only a few times over.
        if not (data := stream.read(max(CHUNK, len(text) - at))):
            break
        text, at, passed = text[at:] + decoder.decode(data), 0, passed + at
        if before is _FIRST and not before.match(text):
            break
        check_shape(text, name)
    if not _END.fullmatch(text + decoder.decode(b"", final=True), at):
        raise ValueError("not a list of objects")
