"""A token's bytes, written for people."""

import unicodedata
from functools import lru_cache

_VISIBLE = {" ": "·", "\n": "↵", "\t": "⇥", "\r": "\\r", "·": "\\u00B7", "↵": "\\u21B5", "⇥": "\\u21E5"}
_INVISIBLE_CATEGORIES = {"Cc", "Cf", "Co", "Zl", "Zp", "Zs"}


def piece_text(piece: bytes) -> str:
    """The token's text, with bytes that are no whole character written as `\\xF0`."""
    return "".join(_stray_byte(char) or char for char in piece.decode("utf-8", "surrogateescape"))


@lru_cache(maxsize=4096)  # Every chip in view asks again at every paint.
def piece_label(piece: bytes) -> str:
    """As `piece_text`, and with spaces, line breaks and invisible characters made visible."""
    return "".join(_visible(char) for char in piece_text(piece)) or "∅"


def _stray_byte(char: str) -> str | None:
    return f"\\x{ord(char) - 0xDC00:02X}" if "\udc80" <= char <= "\udcff" else None


def _visible(char: str) -> str:
    if char in _VISIBLE:
        return _VISIBLE[char]
    if unicodedata.category(char) in _INVISIBLE_CATEGORIES:
        return f"\\x{ord(char):02X}" if char.isascii() else f"\\u{ord(char):04X}"
    return char
