"""Facts about characters that Qt and Python see differently."""

import re
import unicodedata

# Qt's documents give U+2028, U+2029, U+FDD0, U+FDD1 and U+FFFC structural meanings, and drop a leading U+FEFF.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufdd0\ufdd1\ufeff\ufffc\ufffe\uffff]"
)
_STAND_INS = {"\u2028": " ", "\u2029": " ", "\ufeff": "\u2060"}
_RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
)


def displayable(text: str) -> str:
    """Swap each character that would harm a document for exactly one other, so that indices stay true."""
    return _UNSAFE.sub(lambda match: _STAND_INS.get(match[0], "\ufffd"), text)


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def utf16_prefix(text: str, units: int) -> str:
    """The whole characters within the first `units` UTF-16 code units."""
    return text[:units] if text.isascii() else text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore")


def has_right_to_left(text: str) -> bool:
    return _RIGHT_TO_LEFT.search(text) is not None


def reads_right_to_left(text: str) -> bool:
    """Unicode's rule: a paragraph takes the direction of its first letter."""
    if not has_right_to_left(text):
        return False
    directions = (unicodedata.bidirectional(character) for character in text)
    return next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"
