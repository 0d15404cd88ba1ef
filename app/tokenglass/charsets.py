"""Turns bytes into text. chardet finds the encoding, unless the caller names it."""

import codecs
from dataclasses import dataclass

from tokenglass.errors import ArgumentError, InputError

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
LEGACY = {
    "cp1252": ("Windows-1252", "Western European"),
    "cp1250": ("Windows-1250", "Central European"),
    "iso8859-2": ("ISO-8859-2", "Central European"),
    "cp1257": ("Windows-1257", "Baltic"),
    "cp1251": ("Windows-1251", "Cyrillic"),
    "koi8-r": ("KOI8-R", "Cyrillic"),
    "cp1253": ("Windows-1253", "Greek"),
    "cp1254": ("Windows-1254", "Turkish"),
    "cp1255": ("Windows-1255", "Hebrew"),
    "cp1256": ("Windows-1256", "Arabic"),
    "cp874": ("CP874", "Thai"),
    "cp932": ("CP932", "Japanese, Shift JIS"),
    "euc_jis_2004": ("EUC-JIS-2004", "Japanese, EUC"),
    "gb18030": ("GB18030", "Simplified Chinese, GBK"),
    "big5hkscs": ("Big5-HKSCS", "Traditional Chinese"),
    "cp949": ("CP949", "Korean"),
}
"""Python's name for each older encoding that is offered, with a name that `--encoding` takes and its script."""

WESTERN = "cp1252"
# A few accents in a short text fit many encodings about as well, so chardet's close scores go to the commoner one.
_HEAD_STARTS: dict[str | None, float] = {WESTERN: 0.03, "cp1250": 0.001}
# chardet calls a file binary if it has many control codes, as a terminal's log has. It is shown tabs for them.
_CONTROLS_AS_TABS = bytes.maketrans(bytes([*range(1, 9), *range(14, 32), 127]), b"\t" * 27)


class NotTextError(InputError):
    """The bytes are a picture or the like, or are not in the encoding that was named."""


@dataclass(frozen=True)
class Decoded:
    """Text, and the older encoding that it was in. That is None for Unicode, which needs no guess."""

    text: str
    encoding: str | None


def decode(data: bytes, name: str, encoding: str | None = None) -> Decoded:
    """With no `encoding`, it is Unicode or a guess. Whoever shows the text must name a guess."""
    codec = codec_name(encoding) if encoding else _detect(data)
    try:
        text = data.decode(codec) if codec else None
    except UnicodeError as error:
        if not encoding:
            raise InputError(f"{name} is damaged, or mixes encodings. Save it as UTF-8.") from error
        raise NotTextError(f"{name} is not a text file in {title(encoding)}.") from error
    if text is None or "\0" in text:
        raise NotTextError(f"{name} is not a text file.")
    return Decoded(text.lstrip("\ufeff"), None if codec in UNICODE else codec)  # Saving again can add a second mark.


def is_unicode(data: bytes) -> bool:
    return _detect(data) in UNICODE


def guess_notice(name: str, encoding: str, argument: str) -> str:
    return f"{name} was read as {title(encoding)}. That is a guess, which {argument} overrides."


def _detect(data: bytes) -> str | None:
    import chardet  # It takes a tenth of a second, which a launch can do without.

    found = chardet.detect_all(
        data.translate(_CONTROLS_AS_TABS),
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=[*UNICODE, *LEGACY],
        no_match_encoding="utf-8",
    )
    return max(found, key=lambda guess: guess["confidence"] + _HEAD_STARTS.get(guess["encoding"], 0))["encoding"]


def codec_name(encoding: str) -> str:
    """Python's name for an encoding that a user named."""
    try:
        "a".encode(encoding)  # This refuses the codecs that are not for text, such as zlib.
        return codecs.lookup(encoding).name
    except (LookupError, ValueError) as error:
        message = f"There is no encoding {encoding!r}. Give {{}} a name such as utf-8, windows-1250 or shift_jis."
        raise ArgumentError(message, "encoding") from error


def title(encoding: str) -> str:
    """Such as "Windows-1250 (Central European)"."""
    known = LEGACY.get(codec_name(encoding))
    return f"{known[0]} ({known[1]})" if known else encoding.upper()


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
