"""Text for a file that others will open, in which no character hides or reorders its neighbours."""

import re

# Controls other than tab and line feed, bidirectional embeddings, overrides and isolates, lone surrogates, and the two
# non-characters that XML forbids. Joiners and direction marks stay, since ordinary writing needs them.
_HIDDEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def legible(text: str) -> str:
    """Such characters are written out, as `\\x1B` or `\\u202E`."""
    return _HIDDEN.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02X}" if code < 0x80 else f"\\u{code:04X}"
