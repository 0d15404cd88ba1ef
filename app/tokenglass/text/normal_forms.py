"""Unicode's normal forms, in time that grows in step with the text."""

import re
import unicodedata
from typing import Literal

# To `re`, a combining mark is not part of a word. No script stacks this many of them.
_MARK_RUN = re.compile(r"([^\0-\x7f](?<![\w\s])[^\w\s\0-\x7f]{31})")


def normalised(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """Python sorts a run of combining marks in quadratic time, so a long run is normalised in pieces."""
    return "".join(unicodedata.normalize(form, part) for part in _MARK_RUN.split(text))
